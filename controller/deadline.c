#include "controller/deadline.h"

#include <stdbool.h>

// An exit's head and the next step are taken to need this share of the whole run.
#define LEAVING_SHARE 0.3
// The pace of a run's first steps says little, so the plan counts as this much progress at its own pace.
#define PLAN_WEIGHT 0.1

RunVerdict run_verdict(const RunTimes *run, double now, double progress) {
    if (now > run->deadline_at)
        return RUN_GIVE_UP;
    const double whole_ms =
        (now - run->started_at + PLAN_WEIGHT * run->planned_ms) / (progress + PLAN_WEIGHT);
    const double left_ms = run->due_at - now;
    // Until then the run goes on, because each exit that it passes is a better one to leave at.
    const bool last_chance = left_ms < whole_ms * LEAVING_SHARE;
    const bool leaving_is_sooner = 1 - progress > LEAVING_SHARE;
    return last_chance && leaving_is_sooner ? RUN_LEAVE : RUN_GO_ON;
}
