// Z, the trade-off matrix: one row for each path through a model.
#ifndef OFFRAMP_CONTROLLER_TRADEOFFS_H
#define OFFRAMP_CONTROLLER_TRADEOFFS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { PATH_ID_BYTES = 32, PRECISION_NAME_BYTES = 8, TRADEOFFS_MAX_ROWS = 192, NO_ROW = -1 };

// What a busy core is taken to draw where no sensor says.
#define DEFAULT_WATTS_PER_CORE 5.0

typedef struct {
    int exit; // Counts from 1, as in the id.
    int size; // The long side.
    char precision[PRECISION_NAME_BYTES];
} Path;

typedef struct {
    char id[PATH_ID_BYTES]; // Such as "exit2-320-int8".
    Path path;
    double gmacs; // The mean over the profiled data, or else for the exported shape.
    int64_t parameters;
    double accuracy; // From 0 to 1, if Z has a metric.
    double ms;       // From pixels to boxes on one core of this machine. 0 until it is timed or estimated.
} TradeoffRow;

// A zeroed Tradeoffs is empty. It holds no pointers, so it may be copied.
typedef struct {
    TradeoffRow rows[TRADEOFFS_MAX_ROWS];
    int count;
    char metric[64];   // What `accuracy` measures. Empty if accuracy is unknown.
    char data[128];    // What it was measured on.
    int exported_size; // The long side that the file was exported for. It ranks rows of unknown accuracy.
} Tradeoffs;

static inline bool tradeoffs_know_accuracy(const Tradeoffs *z) {
    return z->metric[0] != '\0';
}

// Appends a row with its path and id, for the caller to fill in. It fails if Z is full.
OfframpStatus tradeoffs_add(Tradeoffs *z, int exit, int size, const char *precision, TradeoffRow **row);

// The index of the row with this id. The failure lists the ids that there are.
OfframpStatus tradeoffs_find(const Tradeoffs *z, const char *id, int *row);

// The index of the row with this path, or NO_ROW.
int tradeoffs_row_of(const Tradeoffs *z, const Path *path);

// Ranks a row from 0 to 1: its accuracy or, where that is unknown, a guess from its exit and size in which
// the last exit at the exported size has 1, and half that size has 0.75.
double tradeoffs_quality(const Tradeoffs *z, int row);

// The row of highest quality, and the one of fewest GMAC among equals. NO_ROW if Z is empty.
int tradeoffs_best(const Tradeoffs *z);

// Whether no other row is as good and as fast, and better in one of the two. Until rows have times, GMAC
// stands in for them.
bool tradeoffs_on_frontier(const Tradeoffs *z, int row);

#endif
