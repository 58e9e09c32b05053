// Sharing a total of watts among nodes, for the most weighted accuracy.
#ifndef OFFRAMP_CONTROLLER_ALLOCATION_H
#define OFFRAMP_CONTROLLER_ALLOCATION_H

#include "controller/tradeoffs.h"

// What a node draws, and how accurate it is, when all of its frames take one path.
typedef struct {
    double watts, accuracy;
} Level;

typedef struct {
    const Level *levels; // By rising watts. The first is the floor.
    int level_count;     // From 1 to TRADEOFFS_MAX_ROWS.
    double idle_watts;
    double busy_watts; // With every core at work. It has no use for more.
    double most_watts; // It is never given more. INFINITY for no limit.
    double weight;
    int metric; // From 0 to one less than the number of nodes. Accuracies add up only where it is the same.
} Claimant;

// What a node needs to answer every frame at its floor, within its own limits.
double allocation_floor_watts(const Claimant *node);

// A node's mean accuracy on so many watts, when it mixes paths. A frame that it must refuse counts as 0.
double allocation_accuracy(const Claimant *node, double watts);

// Fills in each node's watts:
// 1. Every node gets its floor. A total that is too small for that is shared by weight, up to each floor.
// 2. The rest is split between metrics by their nodes' weights, and within a metric it gives the greatest sum
//    of weight times accuracy that is possible.
// 3. What no node can use is shared by weight, as room for more frames.
OfframpStatus allocate_watts(const Claimant *nodes, int count, double total_watts, double *watts);

// Loads and times are never the same twice. This says whether the watts that the nodes hold are so nearly as
// good as the best that they should stay. A node may be under its floor by a factor of `headroom`.
OfframpStatus allocation_may_stay(const Claimant *nodes, int count, const double *held, const double *best,
                                  double headroom, bool *may_stay);

#endif
