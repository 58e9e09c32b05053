// What an operator asks of a node, a source or one frame.
#ifndef OFFRAMP_CONTROLLER_BUDGET_H
#define OFFRAMP_CONTROLLER_BUDGET_H

#include <math.h>

#include "controller/tradeoffs.h"

// A number that is not set is NAN. offramp.proto says what each means.
typedef struct {
    double target_accuracy, min_accuracy, min_object_px;
    double max_latency_ms, max_gmacs_per_frame, max_joules_per_frame;
    int pin; // A row of Z, or NO_ROW.
} Terms;

typedef struct {
    Terms terms; // These apply to each frame.
    double max_watts, max_cpu_cores;
    double battery_joules, battery_until_unix_ms;
    double priority;
    int model; // The slot of the model that the accuracies and the pin are about.
} Budget;

#define NO_TERMS ((Terms){NAN, NAN, NAN, NAN, NAN, NAN, NO_ROW})
#define NO_BUDGET ((Budget){NO_TERMS, NAN, NAN, NAN, NAN, NAN, 0})

static inline bool is_set(double value) {
    return !isnan(value);
}

// Whether the terms ask for a path, by its id or by a target.
static inline bool terms_have_aim(const Terms *terms) {
    return terms->pin != NO_ROW || is_set(terms->target_accuracy);
}

static inline bool budget_same_battery(const Budget *a, const Budget *b) {
    return a->battery_joules == b->battery_joules && a->battery_until_unix_ms == b->battery_until_unix_ms;
}

// The terms of a budget that hold for the model in a slot.
Terms budget_terms_for(const Budget *budget, int model);

// The tighter of each bound, and the inner scope's aim if it has one.
Terms terms_combine(const Terms *outer, const Terms *inner);

// Refuses numbers out of range, and accuracies that Z does not know or reach.
OfframpStatus terms_check(const Terms *terms, const Tradeoffs *z);
OfframpStatus budget_check(const Budget *budget, const Tradeoffs *z);

// Passes a number that is unset or within the range.
OfframpStatus check_range(const char *name, double value, double low, double high);

// Why a frame got its path.
typedef enum {
    REASON_BEST,
    REASON_PATH,
    REASON_TARGET_ACCURACY,
    REASON_MIN_ACCURACY,
    REASON_MIN_OBJECT_PX,
    REASON_MAX_GMACS_PER_FRAME,
    REASON_MAX_JOULES_PER_FRAME,
    REASON_MAX_LATENCY_MS, // The frame's own deadline.
    REASON_MAX_CPU_CORES,
    REASON_MAX_WATTS,
    REASON_BATTERY,
    REASON_BOOST,
    REASON_OVERLOAD, // The deadlines of the frames that wait behind it.
    REASON_CUT_SHORT,
} Reason;
enum { REASON_COUNT = REASON_CUT_SHORT + 1 };

const char *reason_name(Reason reason);

#endif
