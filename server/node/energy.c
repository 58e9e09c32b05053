#include "server/node/energy.h"

#include <math.h>

// Sensors update a few times a second, so a shorter span would be mostly noise.
#define LEARNING_MS 900.0

double energy_joules(const Energy *energy, double now, double cpu_ms) {
    return energy->read.joules + 1e-3 * ((now - energy->read.now) * energy->model.idle_watts +
                                         (cpu_ms - energy->read.cpu_ms) * energy->model.watts_per_core);
}

void energy_note_reading(Energy *energy, double now, double cpu_ms, double joules) {
    const double total = isnan(joules) ? energy_joules(energy, now, cpu_ms) : energy->read.joules + joules;
    energy->read = (EnergyMark){now, cpu_ms, total};
    const double span_ms = now - energy->learned.now;
    if (!isnan(joules) && span_ms < LEARNING_MS)
        return;
    if (!isnan(joules))
        power_model_observe(&energy->model, (cpu_ms - energy->learned.cpu_ms) / span_ms,
                            (total - energy->learned.joules) * 1e3 / span_ms);
    energy->learned = energy->read;
}
