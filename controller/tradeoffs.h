// Z, the trade-off matrix: one row for each path through a model.
#ifndef OFFRAMP_CONTROLLER_TRADEOFFS_H
#define OFFRAMP_CONTROLLER_TRADEOFFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"
#include "controller/gate.h"

enum { PATH_ID_BYTES = 32, PRECISION_NAME_BYTES = 8, TRADEOFFS_MAX_ROWS = 192, NO_ROW = -1 };
enum { MAX_CASCADES = 8, MAX_STAGES = 24 };

// Accuracies are shown with six digits, and one that is typed back in must match its row.
#define ACCURACY_TOLERANCE 1e-6

// What a busy core is taken to draw where no sensor says.
#define DEFAULT_WATTS_PER_CORE 5.0

typedef struct {
    int exit; // Counts from 1, as in the id.
    int size; // The long side.
    char precision[PRECISION_NAME_BYTES];
} Path;

typedef struct {
    int row;     // A plain one.
    Gate gate;   // The last stage's is not asked.
    float share; // Of the profiled frames, those that were answered here.
} Stage;

// Paths of one precision, by rising size and then exit, so that each resumes the one before or starts anew.
typedef struct {
    Stage stages[MAX_STAGES];
    int count;
    double stated_loss; // The accuracy that its gates were fitted to give up.
} Cascade;

typedef struct {
    char id[PATH_ID_BYTES]; // Such as "exit2-320-int8" or "cascade1".
    Path path;              // For a cascade, that of its last stage.
    int cascade;            // Its number, as in the id. 0 for a plain path.
    double gmacs;           // The mean over the profiled data, or else for the exported shape.
    double worst_gmacs;     // Of a cascade: the same, if no gate accepted.
    int64_t parameters;
    double accuracy; // From 0 to 1, if Z has a metric.
    double ms;       // From pixels to boxes on one core of this machine. 0 until it is timed or estimated.
} TradeoffRow;

// A zeroed Tradeoffs is empty. It holds no pointers, so it may be copied.
typedef struct {
    TradeoffRow rows[TRADEOFFS_MAX_ROWS];
    int count;
    Cascade cascades[MAX_CASCADES]; // Their rows come after their stages'.
    int cascade_count;
    char metric[64];   // What `accuracy` measures. Empty if accuracy is unknown.
    char data[128];    // What it was measured on.
    int exported_size; // The long side that the file was exported for. It ranks rows of unknown accuracy.
} Tradeoffs;

static inline bool tradeoffs_know_accuracy(const Tradeoffs *z) {
    return z->metric[0] != '\0';
}

// Appends a row with its path and id, for the caller to fill in. It fails if Z is full.
OfframpStatus tradeoffs_add(Tradeoffs *z, int exit, int size, const char *precision, TradeoffRow **row);

// The same for a cascade. It fails too if the stages are out of order.
OfframpStatus tradeoffs_add_cascade(Tradeoffs *z, const Cascade *cascade, TradeoffRow **row);

// NULL for a plain path.
static inline const Cascade *tradeoffs_cascade(const Tradeoffs *z, int row) {
    return z->rows[row].cascade ? &z->cascades[z->rows[row].cascade - 1] : NULL;
}

static inline double tradeoffs_worst_gmacs(const Tradeoffs *z, int row) {
    return z->rows[row].cascade ? z->rows[row].worst_gmacs : z->rows[row].gmacs;
}

// The smallest size that a row may answer from.
static inline int tradeoffs_least_size(const Tradeoffs *z, int row) {
    return z->rows[z->rows[row].cascade ? tradeoffs_cascade(z, row)->stages[0].row : row].path.size;
}

// The index of the row with this id. The failure lists the ids that there are.
OfframpStatus tradeoffs_find(const Tradeoffs *z, const char *id, int *row);

// The index of the plain row with this path, or NO_ROW.
int tradeoffs_row_of(const Tradeoffs *z, const Path *path);

// Ranks a row from 0 to 1: its accuracy or, where that is unknown, a guess from its exit and size in which
// the last exit at the exported size has 1, and half that size has 0.75.
double tradeoffs_quality(const Tradeoffs *z, int row);

// The plain row of highest quality, and the one of fewest GMAC among equals. NO_ROW if Z is empty.
int tradeoffs_best(const Tradeoffs *z);

// What the accuracy floor is unless a budget says: three quarters of the best row's quality.
double tradeoffs_default_floor(const Tradeoffs *z);

// How many times longer a MAC is expected to take at a row's precision than in int8.
double tradeoffs_precision_weight(const Tradeoffs *z, int row);

// Whether a narrower precision of the same exit and size is within a point of this row. A spare row costs
// time and a second copy of the weights for a gain that is mostly noise, so it runs only when asked for.
bool tradeoffs_is_spare(const Tradeoffs *z, int row);

// The largest size that a frame gets unless asked: its own, or else the smallest that reaches the floor.
int tradeoffs_size_limit(const Tradeoffs *z, int long_side);

// The row that a frame gets with no budget and no hurry: the best plain one that is neither spare nor past
// the size limit. A `long_side` of 0 sets no limit.
int tradeoffs_preferred(const Tradeoffs *z, int long_side);

// Whether no other row is as good and as fast, and better in one of the two. Until rows have times, GMAC
// stands in for them.
bool tradeoffs_on_frontier(const Tradeoffs *z, int row);

#endif
