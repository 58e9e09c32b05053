// Splits a sensor's watts into what the machine draws when idle and what each busy core adds.
#ifndef OFFRAMP_CONTROLLER_POWER_H
#define OFFRAMP_CONTROLLER_POWER_H

#include <stdbool.h>

typedef struct {
    double idle_watts, watts_per_core;
    bool knows_idle, knows_busy;
} PowerModel;

// Learns from a span in which the process used `cores` and the sensor read `watts`, both on average.
void power_model_observe(PowerModel *model, double cores, double watts);

#endif
