// How long work tells its user what it is doing. Calls come from one thread at a time.
#ifndef OFFRAMP_PROFILER_PROGRESS_H
#define OFFRAMP_PROFILER_PROGRESS_H

typedef struct {
    void (*advance)(const char *stage, int done, int total); // A stage starts with 0 done.
    void (*skip)(const char *cause);                         // An image could not be read, and is left out.
} Progress;

#endif
