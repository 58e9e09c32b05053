#include "controller/tradeoffs.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"

OfframpStatus tradeoffs_add(Tradeoffs *z, int exit, int size, const char *precision, TradeoffRow **row) {
    if (z->count == TRADEOFFS_MAX_ROWS)
        return FAIL(OFFRAMP_TOO_LARGE, "the model has more than %d paths", TRADEOFFS_MAX_ROWS);
    TradeoffRow *added = &z->rows[z->count++];
    *added = (TradeoffRow){.path = {.exit = exit, .size = size}};
    snprintf(added->path.precision, sizeof added->path.precision, "%s", precision);
    snprintf(added->id, sizeof added->id, "exit%d-%d-%s", exit, size, precision);
    *row = added;
    return OFFRAMP_OK;
}

static bool may_follow(const Path *earlier, const Path *later) {
    return strcmp(earlier->precision, later->precision) == 0 &&
           (earlier->size == later->size ? earlier->exit < later->exit : earlier->size < later->size);
}

OfframpStatus tradeoffs_add_cascade(Tradeoffs *z, const Cascade *cascade, TradeoffRow **row) {
    if (z->cascade_count == MAX_CASCADES)
        return FAIL(OFFRAMP_TOO_LARGE, "the model has more than %d cascades", MAX_CASCADES);
    const Stage *last = &cascade->stages[cascade->count - 1];
    for (const Stage *stage = cascade->stages; stage < last; stage++)
        if (!may_follow(&z->rows[stage[0].row].path, &z->rows[stage[1].row].path))
            return FAIL(OFFRAMP_INVALID, "in a cascade, %s cannot follow %s", z->rows[stage[1].row].id,
                        z->rows[stage[0].row].id);
    const Path path = z->rows[last->row].path;
    TRY(tradeoffs_add(z, path.exit, path.size, path.precision, row));
    z->cascades[z->cascade_count++] = *cascade;
    (*row)->cascade = z->cascade_count;
    snprintf((*row)->id, sizeof(*row)->id, "cascade%d", z->cascade_count);
    return OFFRAMP_OK;
}

OfframpStatus tradeoffs_find(const Tradeoffs *z, const char *id, int *row) {
    for (*row = 0; *row < z->count; ++*row)
        if (strcmp(z->rows[*row].id, id) == 0)
            return OFFRAMP_OK;
    *row = NO_ROW;
    fail_set_message("the model has no path \"%.64s\"; its paths are", id);
    for (int i = 0; i < z->count; i++)
        fail_set_message("%s%s %s", offramp_error(), i ? "," : "", z->rows[i].id);
    return OFFRAMP_IMPOSSIBLE;
}

int tradeoffs_row_of(const Tradeoffs *z, const Path *path) {
    for (int i = 0; i < z->count; i++) {
        const Path *other = &z->rows[i].path;
        if (!z->rows[i].cascade && other->exit == path->exit && other->size == path->size &&
            strcmp(other->precision, path->precision) == 0)
            return i;
    }
    return NO_ROW;
}

double tradeoffs_quality(const Tradeoffs *z, int row) {
    if (tradeoffs_know_accuracy(z))
        return z->rows[row].accuracy;
    int last_exit = 1;
    for (int i = 0; i < z->count; i++)
        last_exit = MAX(last_exit, z->rows[i].path.exit);
    const Path *path = &z->rows[row].path;
    // A quarter is lost for each doubling or halving away from the size that the model was trained at.
    const double octaves = z->exported_size > 0 ? fabs(log2((double)path->size / z->exported_size)) : 0;
    return MAX(1 - octaves / 4, 0.01) * path->exit / last_exit;
}

static int best_within(const Tradeoffs *z, int size_limit, bool with_spares) {
    int best = NO_ROW;
    double best_quality = -1;
    for (int i = 0; i < z->count; i++) {
        const double quality = tradeoffs_quality(z, i);
        const bool better = best == NO_ROW || quality > best_quality ||
                            (quality == best_quality && z->rows[i].gmacs < z->rows[best].gmacs);
        if (better && !z->rows[i].cascade && z->rows[i].path.size <= size_limit &&
            (with_spares || !tradeoffs_is_spare(z, i))) {
            best = i;
            best_quality = quality;
        }
    }
    return best;
}

int tradeoffs_best(const Tradeoffs *z) {
    return best_within(z, INT_MAX, true);
}

double tradeoffs_default_floor(const Tradeoffs *z) {
    return z->count ? 0.75 * tradeoffs_quality(z, tradeoffs_best(z)) : 0;
}

double tradeoffs_precision_weight(const Tradeoffs *z, int row) {
    const char *precision = z->rows[row].path.precision;
    if (strcmp(precision, "int8") == 0)
        return 1;
    return strcmp(precision, "bf16") == 0 ? 2 : 4;
}

bool tradeoffs_is_spare(const Tradeoffs *z, int row) {
    const Path *path = &z->rows[row].path;
    for (int i = 0; i < z->count && !z->rows[row].cascade; i++)
        if (!z->rows[i].cascade && z->rows[i].path.exit == path->exit && z->rows[i].path.size == path->size &&
            tradeoffs_precision_weight(z, i) < tradeoffs_precision_weight(z, row) &&
            tradeoffs_quality(z, i) >= tradeoffs_quality(z, row) - 0.01)
            return true;
    return false;
}

int tradeoffs_size_limit(const Tradeoffs *z, int long_side) {
    const double floor = tradeoffs_default_floor(z) - ACCURACY_TOLERANCE;
    int smallest = INT_MAX;
    for (int i = 0; i < z->count; i++)
        if (z->rows[i].path.size < smallest && tradeoffs_quality(z, i) >= floor)
            smallest = z->rows[i].path.size;
    return MAX(long_side, smallest);
}

int tradeoffs_preferred(const Tradeoffs *z, int long_side) {
    return best_within(z, long_side ? tradeoffs_size_limit(z, long_side) : INT_MAX, false);
}

bool tradeoffs_on_frontier(const Tradeoffs *z, int row) {
    const TradeoffRow *own = &z->rows[row];
    const double quality = tradeoffs_quality(z, row);
    for (int i = 0; i < z->count; i++) {
        const TradeoffRow *other = &z->rows[i];
        const double extra = own->ms > 0 && other->ms > 0 ? other->ms - own->ms : other->gmacs - own->gmacs;
        if (extra > 0)
            continue;
        const double gain = tradeoffs_quality(z, i) - quality;
        if (gain > 0 || (gain == 0 && extra < 0))
            return false;
    }
    return true;
}
