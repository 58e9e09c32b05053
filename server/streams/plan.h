// A stream's settings, checked and with their defaults.
#ifndef OFFRAMP_SERVER_STREAMS_PLAN_H
#define OFFRAMP_SERVER_STREAMS_PLAN_H

#include "pipeline/frame.h"
#include "server/node/node.h"
#include "server/streams/url.h"

typedef struct {
    Region region; // Holds the rest.
    const char *name, *json;
    ApiStreamSettings *stated;
    StreamUrl url;
    double max_fps, stall_ms;
    int refresh_frames;
} Plan;

// Free the plan's region afterwards, whatever the outcome.
OfframpStatus plan_read(const char *name, const char *json, Plan *plan);

// Whether the model of the stream's source has each of its labels.
OfframpStatus plan_check_labels(const Plan *plan, Node *node);

// Whether a file can be played now. Any other URL passes, since a camera may be off.
OfframpStatus plan_check_file(const Plan *plan);

VideoRequest plan_request(const Plan *plan);

// The picture, narrowed to the region of interest and the labels.
Frame plan_frame(const Plan *plan, const YuvImage *picture);

#endif
