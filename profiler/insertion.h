// FlexDNN's insertion plan (Eq. 3 to 5): which gates save more than they cost.
#ifndef OFFRAMP_PROFILER_INSERTION_H
#define OFFRAMP_PROFILER_INSERTION_H

#include "controller/tradeoffs.h"

typedef struct {
    int row, size;
    double trunk, head;  // GMAC up to the tap, and of the branch.
    const bool *accepts; // By frame. The last step's is not read.
} PlanStep;

// In the order of a cascade's stages.
typedef struct {
    PlanStep steps[TRADEOFFS_MAX_ROWS];
    int count, frames;
} InsertionPlan;

// What a frame has cost once it has been through each step.
void plan_costs(const InsertionPlan *plan, double *through);

double plan_mean_cost(const InsertionPlan *plan);

// Eq. 3 for each step but the last: the work that it saves over the work that it takes.
void plan_ratios(const InsertionPlan *plan, double *ratios);

// Drops each step whose ratio is 1 or less, and each size that does not pay for itself as a whole. The last
// step stays, and at most MAX_STAGES do.
void plan_prune(InsertionPlan *plan);

#endif
