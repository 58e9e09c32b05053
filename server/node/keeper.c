// The node's slow duties, on a thread of their own because a sensor or a disk may block.
#include "base/clock.h"
#include "server/node/state.h"

#define SENSOR_PERIOD_MS 250.0
#define QUIET_PERIOD_MS 1000.0
// So one battery costs a flash disk at most a thousand writes.
#define BATTERY_SAVING_SHARE 0.001

static void read_sensor(Node *node) {
    double joules;
    const bool said = meter_read(&node->meter, clock_ms(), &joules);
    node_lock(node);
    const Moment *moment = &node->scheduler.moment;
    energy_note_reading(&node->energy, moment->now, moment->cpu_ms, said ? joules : NAN);
    node->sensor_is_silent = meter_has_sensor(&node->meter) && !said;
    node_unlock(node);
}

void *keeper_run(void *argument) {
    Node *node = argument;
    const double period_ms = meter_has_sensor(&node->meter) ? SENSOR_PERIOD_MS : QUIET_PERIOD_MS;
    for (;;) {
        const struct timespec next = timespec_of_ms(clock_ms() + period_ms);
        if (sem_clockwait(&node->keeper_stop, CLOCK_MONOTONIC, &next) == 0)
            break;
        read_sensor(node);
        batteries_save(node, BATTERY_SAVING_SHARE);
        models_free_retired(node);
    }
    batteries_save(node, 0);
    return NULL;
}
