#include "profiler/insertion.h"

#include <string.h>

static bool resumes(const InsertionPlan *plan, int step) {
    return step > 0 && plan->steps[step - 1].size == plan->steps[step].size;
}

static double added_trunk(const InsertionPlan *plan, int step) {
    return plan->steps[step].trunk - (resumes(plan, step) ? plan->steps[step - 1].trunk : 0);
}

// The first step from `from` on that answers a frame.
static int plan_answering_step(const InsertionPlan *plan, int frame, int from) {
    while (from < plan->count - 1 && !plan->steps[from].accepts[frame])
        from++;
    return from;
}

void plan_costs(const InsertionPlan *plan, double *through) {
    for (int step = 0; step < plan->count; step++)
        through[step] = (step ? through[step - 1] : 0) + added_trunk(plan, step) + plan->steps[step].head;
}

double plan_mean_cost(const InsertionPlan *plan) {
    double through[TRADEOFFS_MAX_ROWS] = {0}, sum = 0;
    plan_costs(plan, through);
    for (int frame = 0; frame < plan->frames; frame++)
        sum += through[plan_answering_step(plan, frame, 0)];
    return sum / plan->frames;
}

void plan_ratios(const InsertionPlan *plan, double *ratios) {
    double through[TRADEOFFS_MAX_ROWS] = {0}, saved[TRADEOFFS_MAX_ROWS] = {0};
    int answered[TRADEOFFS_MAX_ROWS] = {0};
    plan_costs(plan, through);
    for (int frame = 0; frame < plan->frames; frame++) {
        const int step = plan_answering_step(plan, frame, 0);
        if (step == plan->count - 1)
            continue;
        answered[step]++;
        // Eq. 5 counts the trunk up to the next exit. Where a new size follows, that would be only its first
        // layers, so there it is all that the frame would go on to cost.
        saved[step] += resumes(plan, step + 1)
                           ? added_trunk(plan, step + 1)
                           : through[plan_answering_step(plan, frame, step + 1)] - through[step];
    }
    for (int step = 0, arriving = plan->frames; step < plan->count - 1; arriving -= answered[step++]) {
        // Eq. 4. Trunk that no later step resumes is overhead too.
        const double overhead =
            plan->steps[step].head + (resumes(plan, step + 1) ? 0 : added_trunk(plan, step));
        ratios[step] = saved[step] > 0 ? saved[step] / (arriving * overhead) : 0;
    }
}

static void remove_steps(InsertionPlan *plan, int first, int end) {
    memmove(plan->steps + first, plan->steps + end, (size_t)(plan->count - end) * sizeof *plan->steps);
    plan->count -= end - first;
}

// The worst goes first, and the rest are judged anew: two neighbours can each make the other look useless.
static void drop_wasteful_steps(InsertionPlan *plan) {
    while (plan->count > 1) {
        double ratios[TRADEOFFS_MAX_ROWS] = {0};
        plan_ratios(plan, ratios);
        int worst = 0;
        for (int step = 1; step < plan->count - 1; step++)
            worst = ratios[step] <= ratios[worst] ? step : worst;
        if (ratios[worst] > 1 && plan->count <= MAX_STAGES)
            return;
        remove_steps(plan, worst, worst + 1);
    }
}

// Each step of a size may pay given the others, while all of them together do not.
static bool drop_a_wasteful_size(InsertionPlan *plan) {
    const InsertionPlan whole = *plan;
    double least = plan_mean_cost(plan);
    for (int first = 0, end = 1; end < whole.count; end++) {
        if (resumes(&whole, end))
            continue;
        InsertionPlan trial = whole;
        remove_steps(&trial, first, end);
        first = end;
        const double cost = plan_mean_cost(&trial);
        if (cost <= least) {
            least = cost;
            *plan = trial;
        }
    }
    return plan->count < whole.count;
}

void plan_prune(InsertionPlan *plan) {
    // Sizes go first, so that steps which they hid are still there to take their frames.
    while (drop_a_wasteful_size(plan)) {
    }
    do
        drop_wasteful_steps(plan);
    while (drop_a_wasteful_size(plan));
}
