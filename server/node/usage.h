// What a node or a source has done in about the last ten seconds, and since it started.
#ifndef OFFRAMP_SERVER_NODE_USAGE_H
#define OFFRAMP_SERVER_NODE_USAGE_H

#include <stdint.h>

#include "controller/budget.h"

enum { USAGE_SECONDS = 10 };

// A zeroed Tally is empty.
typedef struct {
    int64_t answered, dropped;
    int64_t missed; // Dropped for their deadline.
    int64_t judged; // Answered by the model that the budget's accuracies and path are about.
    int64_t pinned; // Answered on the budget's `path`.
    double cpu_ms, joules;
    double accuracy, frame_joules; // Summed over the answers.
    // The worst of the answers.
    double inaccuracy, latency_ms, gmacs, findable_px;
} Tally;

typedef struct {
    Tally seconds[USAGE_SECONDS + 1]; // A ring.
    int64_t latest_second;
    double started_at;
    Tally total;
    char path[PATH_ID_BYTES]; // Of the latest answer, with its reason.
    Reason reason;
    int64_t audits;
    double agreement; // Summed over the audits.
} Usage;

// Forgets the recent seconds, which say nothing of a new budget.
void usage_restart(Usage *usage, double now);

void usage_add(Usage *usage, const Tally *tally, double now);

// The recent seconds together, and how long they are.
Tally usage_recent(Usage *usage, double now, double *span_ms);

#endif
