#include "controller/budget.h"

#include "base/fail.h"

#define HOUR_MS 3.6e6

Terms budget_terms_for(const Budget *budget, int model) {
    Terms terms = budget->terms;
    if (model != budget->model) {
        terms.target_accuracy = terms.min_accuracy = NAN;
        terms.pin = NO_ROW;
    }
    return terms;
}

Terms terms_combine(const Terms *outer, const Terms *inner) {
    const Terms *aim = terms_have_aim(inner) ? inner : outer;
    // fmin and fmax pass over a NAN.
    return (Terms){
        .target_accuracy = aim->target_accuracy,
        .pin = aim->pin,
        .min_accuracy = fmax(outer->min_accuracy, inner->min_accuracy),
        .min_object_px = fmin(outer->min_object_px, inner->min_object_px),
        .max_latency_ms = fmin(outer->max_latency_ms, inner->max_latency_ms),
        .max_gmacs_per_frame = fmin(outer->max_gmacs_per_frame, inner->max_gmacs_per_frame),
        .max_joules_per_frame = fmin(outer->max_joules_per_frame, inner->max_joules_per_frame),
    };
}

OfframpStatus check_range(const char *name, double value, double low, double high) {
    if (value < low || value > high)
        return FAIL(OFFRAMP_IMPOSSIBLE, "%s must be from %.10g to %.10g, not %.10g", name, low, high, value);
    return OFFRAMP_OK;
}

static OfframpStatus check_accuracy(const char *name, double accuracy, const Tradeoffs *z) {
    if (!is_set(accuracy))
        return OFFRAMP_OK;
    TRY(check_range(name, accuracy, 0, 1));
    if (!tradeoffs_know_accuracy(z))
        return FAIL(OFFRAMP_IMPOSSIBLE,
                    "%s cannot be used, because this model's accuracy is unknown; run `offramp profile` on "
                    "it, or set max_gmacs_per_frame or path",
                    name);
    const TradeoffRow *best = z->rows;
    for (int row = 1; row < z->count; row++)
        best = z->rows[row].accuracy > best->accuracy ? &z->rows[row] : best;
    if (accuracy > best->accuracy + ACCURACY_TOLERANCE)
        return FAIL(OFFRAMP_IMPOSSIBLE, "no path reaches a %s of %g; the most accurate is %s, at %g", name,
                    accuracy, best->id, best->accuracy);
    return OFFRAMP_OK;
}

OfframpStatus terms_check(const Terms *terms, const Tradeoffs *z) {
    TRY(check_accuracy("target_accuracy", terms->target_accuracy, z));
    TRY(check_accuracy("min_accuracy", terms->min_accuracy, z));
    TRY(check_range("min_object_px", terms->min_object_px, 1, 1e5));
    TRY(check_range("max_latency_ms or deadline_ms", terms->max_latency_ms, 1e-3, HOUR_MS));
    TRY(check_range("max_gmacs_per_frame", terms->max_gmacs_per_frame, 0, 1e9));
    return check_range("max_joules_per_frame", terms->max_joules_per_frame, 0, 1e9);
}

OfframpStatus budget_check(const Budget *budget, const Tradeoffs *z) {
    TRY(terms_check(&budget->terms, z));
    TRY(check_range("max_watts", budget->max_watts, 1e-3, 1e6));
    TRY(check_range("max_cpu_cores", budget->max_cpu_cores, 1e-3, 1e6));
    TRY(check_range("battery.joules", budget->battery_joules, 1e-3, 1e15));
    return check_range("priority", budget->priority, 1e-3, 1e3);
}

const char *reason_name(Reason reason) {
    static const char *const names[REASON_COUNT] = {
        [REASON_BEST] = "best",
        [REASON_PATH] = "path",
        [REASON_TARGET_ACCURACY] = "target_accuracy",
        [REASON_MIN_ACCURACY] = "min_accuracy",
        [REASON_MIN_OBJECT_PX] = "min_object_px",
        [REASON_MAX_GMACS_PER_FRAME] = "max_gmacs_per_frame",
        [REASON_MAX_JOULES_PER_FRAME] = "max_joules_per_frame",
        [REASON_MAX_LATENCY_MS] = "max_latency_ms",
        [REASON_MAX_CPU_CORES] = "max_cpu_cores",
        [REASON_MAX_WATTS] = "max_watts",
        [REASON_BATTERY] = "battery",
        [REASON_BOOST] = "boost",
        [REASON_OVERLOAD] = "overload",
        [REASON_CUT_SHORT] = "cut_short",
    };
    return names[reason];
}
