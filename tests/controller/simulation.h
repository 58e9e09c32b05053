// A node with a fake clock and fake cores around the real scheduler. The same seed gives the same run.
#ifndef OFFRAMP_TESTS_CONTROLLER_SIMULATION_H
#define OFFRAMP_TESTS_CONTROLLER_SIMULATION_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "controller/deadline.h"
#include "controller/scheduler.h"

#define assert_between(value, low, high)                                                                     \
    do {                                                                                                     \
        const double seen = (value);                                                                         \
        if (!(seen >= (low) && seen <= (high)))                                                              \
            fail_msg("%s is %g, not from %g to %g", #value, seen, (double)(low), (double)(high));            \
    } while (0)

enum {
    SIM_WORKERS = 4,
    SIM_CAMERAS = 3,
    SIM_FRAMES = QUEUE_CAPACITY + SIM_WORKERS + 1,
    SIM_LATENCIES = 2000
};

#define SIM_WATTS_PER_CORE 5.0
#define SIM_DECODE_MS 0.8

// Four exits at four sizes, with the costs and accuracies of a ResNet-50 detector.
void example_z(Tradeoffs *z);
int row_named(const Tradeoffs *z, const char *id);

// What a row really takes on a fake core, without decoding. It is not in proportion to GMAC.
double true_ms(const TradeoffRow *row);

// Since the camera's counts were last cleared.
typedef struct {
    int sent, on_time, late, refused, expired, cut_short;
    int by_row[TRADEOFFS_MAX_ROWS], by_reason[REASON_COUNT];
    int latencies[SIM_LATENCIES]; // By the millisecond.
    int swings;                   // Answers further from the one before than any single step.
    double accuracy, last_accuracy, cpu_ms;
} Counts;

typedef struct {
    Source source;
    double per_second; // Frames come at random, at this mean rate.
    Terms request;
    double aim_ms;
    Repertoire *repertoire; // The simulation's first, to begin with.
    Counts counts;
} Camera;

typedef struct {
    Ticket *ticket;
    double whole_ms, done_ms; // Of one core at full speed, with decoding.
    Work work;
    RunTimes times;
    bool was_pooled, is_leaving;
} Core;

typedef struct {
    Tradeoffs z;
    Scheduler scheduler;
    Repertoire repertoire;
    Tradeoffs heavy_z; // A second model, with the same accuracies at three times the cost.
    Repertoire heavy;
    Moment moment;
    double speed;      // Of each core. 1 to begin with.
    double share;      // Of each core that other processes leave. 1 to begin with.
    double refusal_ms; // The CPU time of reading a request.
    Camera cameras[SIM_CAMERAS];
    Core cores[SIM_WORKERS];
    Ticket tickets[SIM_FRAMES], *spare[SIM_FRAMES];
    int spare_count;
    uint64_t random;
} Simulation;

// Its paths have been timed, as a node's are soon after it starts. Free it with test_free.
Simulation *simulation_create(int workers, uint64_t seed);

double simulation_random(Simulation *sim);
void simulation_set_budget(Simulation *sim, Camera *camera, Budget budget); // NULL is the node.
void simulation_send(Simulation *sim, Camera *camera);
void simulation_run(Simulation *sim, double seconds);
void simulation_clear_counts(Simulation *sim);

// The frames a second that all cores can take through a row.
double simulation_capacity(const Simulation *sim, int row);

double on_time_share(const Counts *counts);
double on_time_accuracy(const Counts *counts); // A frame that is late or refused counts as 0.
int latency_percentile(const Counts *counts, double share);

#endif
