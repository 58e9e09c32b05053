#include "controller/allocation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/region.h"

// A smaller relative gain in weighted accuracy is not worth a change.
#define LEAST_GAIN 0.005

// From one level to the next that is worth its watts.
typedef struct {
    double watts, accuracy_per_watt;
    double worth; // The same, weighted.
    int node;
} Step;

static double usable_watts(const Claimant *node) {
    return MIN(node->busy_watts, node->most_watts);
}

double allocation_floor_watts(const Claimant *node) {
    return MIN(node->levels[0].watts, usable_watts(node));
}

static double idle_watts(const Claimant *node) {
    return MIN(node->idle_watts, allocation_floor_watts(node));
}

static double slope(const Level *from, const Level *to) {
    return (to->accuracy - from->accuracy) / MAX(to->watts - from->watts, 1e-12);
}

// A node mixes paths, so it can reach all of the levels' upper hull. Each step on that is less steep than the
// one before, which is why taking the fleet's steepest steps first is exact.
static int list_steps(const Claimant *node, Step *steps) {
    const Level *hull[TRADEOFFS_MAX_ROWS] = {node->levels};
    int last = 0, count = 0;
    for (const Level *level = node->levels + 1; level < node->levels + node->level_count; level++) {
        if (level->accuracy <= hull[last]->accuracy)
            continue;
        while (last > 0 && slope(hull[last - 1], hull[last]) <= slope(hull[last], level))
            last--;
        hull[++last] = level;
    }
    for (; count < last && hull[count]->watts < usable_watts(node); count++)
        steps[count] = (Step){.watts = MIN(hull[count + 1]->watts, usable_watts(node)) - hull[count]->watts,
                              .accuracy_per_watt = slope(hull[count], hull[count + 1])};
    return count;
}

double allocation_accuracy(const Claimant *node, double watts) {
    const Level *floor = node->levels;
    watts = MIN(watts, usable_watts(node));
    if (watts < floor->watts)
        return watts > node->idle_watts
                   ? floor->accuracy * (watts - node->idle_watts) / (floor->watts - node->idle_watts)
                   : 0;
    Step steps[TRADEOFFS_MAX_ROWS];
    double accuracy = floor->accuracy, left = watts - floor->watts;
    for (int i = 0, count = list_steps(node, steps); i < count; i++) {
        accuracy += CLAMP(left, 0, steps[i].watts) * steps[i].accuracy_per_watt;
        left -= steps[i].watts;
    }
    return accuracy;
}

typedef struct {
    double weight, room;
    double *content;
} Vessel;

static int compare_fullness(const void *a, const void *b) {
    const Vessel *x = a, *y = b;
    const double first = x->room / x->weight, second = y->room / y->weight;
    return (first > second) - (first < second);
}

// Shares an amount by weight, and what overflows one vessel among the others. Returns what is left.
static double pour(Vessel *vessels, int count, double amount) {
    double weight = 0;
    for (int i = 0; i < count; i++)
        weight += vessels[i].weight;
    qsort(vessels, (size_t)count, sizeof *vessels, compare_fullness);
    for (const Vessel *vessel = vessels; vessel < vessels + count; vessel++) {
        const double part = MIN(vessel->room, amount * vessel->weight / MAX(weight, vessel->weight));
        *vessel->content += part;
        amount = MAX(amount - part, 0);
        weight -= vessel->weight;
    }
    return amount;
}

// Returns what is left.
static double give_floors(const Claimant *nodes, int count, double total, Vessel *vessels, double *watts) {
    double idle = 0;
    for (int i = 0; i < count; i++)
        idle += idle_watts(&nodes[i]);
    for (int i = 0; i < count; i++) {
        watts[i] = idle_watts(&nodes[i]) * (total < idle ? total / idle : 1);
        vessels[i] =
            (Vessel){nodes[i].weight, allocation_floor_watts(&nodes[i]) - idle_watts(&nodes[i]), &watts[i]};
    }
    return pour(vessels, count, MAX(total - idle, 0));
}

static int compare_worth(const void *a, const void *b) {
    const Step *x = a, *y = b;
    return x->worth != y->worth ? (x->worth < y->worth) - (x->worth > y->worth) : x->node - y->node;
}

static OfframpStatus allocate_in(Region *region, const Claimant *nodes, int count, double total,
                                 double *watts) {
    size_t level_count = 0, step_count = 0;
    for (int i = 0; i < count; i++)
        level_count += (size_t)nodes[i].level_count;
    Step *steps = REGION_NEW(region, Step, level_count);
    Vessel *vessels = REGION_NEW(region, Vessel, count);
    double *purses = REGION_NEW(region, double, count); // By metric.
    if (!steps || !vessels || !purses)
        return FAIL_NO_MEMORY();
    const double over_floors = give_floors(nodes, count, total, vessels, watts);

    memset(vessels, 0, (size_t)count * sizeof *vessels);
    for (int i = 0; i < count; i++) {
        Vessel *metric = &vessels[nodes[i].metric];
        metric->weight += nodes[i].weight;
        metric->content = &purses[nodes[i].metric];
        for (int left = list_steps(&nodes[i], steps + step_count); left > 0; left--) {
            Step *step = &steps[step_count++];
            step->node = i;
            step->worth = step->accuracy_per_watt * nodes[i].weight;
            metric->room += step->watts;
        }
    }
    int metric_count = 0;
    for (int i = 0; i < count; i++)
        if (vessels[i].content)
            vessels[metric_count++] = vessels[i];
    const double surplus = pour(vessels, metric_count, over_floors);

    qsort(steps, step_count, sizeof *steps, compare_worth);
    for (const Step *step = steps; step < steps + step_count; step++) {
        double *purse = &purses[nodes[step->node].metric];
        const double spent = MIN(step->watts, *purse);
        watts[step->node] += spent;
        *purse -= spent;
    }

    for (int i = 0; i < count; i++)
        vessels[i] = (Vessel){nodes[i].weight, MAX(nodes[i].most_watts - watts[i], 0), &watts[i]};
    pour(vessels, count, surplus);
    return OFFRAMP_OK;
}

OfframpStatus allocate_watts(const Claimant *nodes, int count, double total_watts, double *watts) {
    Region region = {0};
    const OfframpStatus status = allocate_in(&region, nodes, count, total_watts, watts);
    region_free(&region);
    return status;
}

OfframpStatus allocation_may_stay(const Claimant *nodes, int count, const double *held, const double *best,
                                  double headroom, bool *may_stay) {
    double *gains = calloc((size_t)count + 1, sizeof *gains); // By metric, beyond the least that is worth it.
    if (!gains)
        return FAIL_NO_MEMORY();
    *may_stay = true;
    for (int i = 0; i < count; i++) {
        const Claimant *node = &nodes[i];
        const double floor = allocation_floor_watts(node), idle = idle_watts(node);
        *may_stay &= held[i] <= node->most_watts && (held[i] - idle) * headroom >= MIN(best[i], floor) - idle;
        gains[node->metric] +=
            node->weight * (allocation_accuracy(node, MAX(best[i], floor)) * (1 - LEAST_GAIN) -
                            allocation_accuracy(node, MAX(held[i], floor)));
    }
    for (int metric = 0; metric < count; metric++)
        *may_stay &= gains[metric] <= 0;
    free(gains);
    return OFFRAMP_OK;
}
