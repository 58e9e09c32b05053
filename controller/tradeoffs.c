#include "controller/tradeoffs.h"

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
        if (other->exit == path->exit && other->size == path->size &&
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

int tradeoffs_best(const Tradeoffs *z) {
    int best = NO_ROW;
    double best_quality = -1;
    for (int i = 0; i < z->count; i++) {
        const double quality = tradeoffs_quality(z, i);
        if (best == NO_ROW || quality > best_quality ||
            (quality == best_quality && z->rows[i].gmacs < z->rows[best].gmacs)) {
            best = i;
            best_quality = quality;
        }
    }
    return best;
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
