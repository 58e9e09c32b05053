// What a frame would get from this node, asked before it is admitted, so that it may go elsewhere instead.
#ifndef OFFRAMP_CONTROLLER_FORECAST_H
#define OFFRAMP_CONTROLLER_FORECAST_H

#include "controller/scheduler.h"

typedef struct {
    Terms terms;      // Of the node, the source and the request together.
    double wanted;    // The quality of its target, or else what it would get with no pressure.
    double quality;   // What it would get now. NAN if no path is allowed.
    bool falls_short; // Of what is wanted, or would if a little more came.
    double floor;
    double due_at;
    double least_ms; // On the clock, on the fastest path allowed.
} Forecast;

// It leaves the scheduler as it was, and sets only the ticket's standing terms, for a frame that comes back
// after its model has retired. It fails for terms that make no sense, but not for an accuracy that is only
// beyond this model.
OfframpStatus scheduler_forecast(Scheduler *scheduler, Ticket *ticket, Forecast *forecast);

#endif
