// Watching a run against its deadline. It needs no scheduler, so a worker asks between steps with no lock.
#ifndef OFFRAMP_CONTROLLER_DEADLINE_H
#define OFFRAMP_CONTROLLER_DEADLINE_H

typedef struct {
    double started_at; // After decoding.
    double planned_ms;
    double due_at, deadline_at;
} RunTimes;

typedef enum {
    RUN_GO_ON,
    RUN_LEAVE,  // It will be late, and there is just time to answer from an exit that it has passed.
    RUN_GIVE_UP // Nobody can use the answer now.
} RunVerdict;

// `progress` is the share of the run that is done.
RunVerdict run_verdict(const RunTimes *run, double now, double progress);

#endif
