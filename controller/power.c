#include "controller/power.h"

#include "base/numbers.h"

// Between these two, a span says too little of either figure.
#define IDLE_CORES 0.02
#define BUSY_CORES 0.1
#define GAIN 0.2
#define LEAST_WATTS_PER_CORE 0.01

static void learn(double *value, bool *known, double seen) {
    *value += (*known ? GAIN : 1) * (seen - *value);
    *known = true;
}

void power_model_observe(PowerModel *model, double cores, double watts) {
    if (cores < IDLE_CORES) {
        // Until idle power is known, cores are blamed for it.
        model->knows_busy &= model->knows_idle;
        learn(&model->idle_watts, &model->knows_idle, MAX(watts - cores * model->watts_per_core, 0));
    } else if (watts < model->idle_watts) {
        model->idle_watts = watts;
    } else if (cores > BUSY_CORES) {
        learn(&model->watts_per_core, &model->knows_busy,
              MAX((watts - model->idle_watts) / cores, LEAST_WATTS_PER_CORE));
    }
}
