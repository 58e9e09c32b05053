#ifndef OFFRAMP_ENGINE_RUNTIME_POOL_H
#define OFFRAMP_ENGINE_RUNTIME_POOL_H

#include "engine/kernels/kernels.h"

// Takes the pool for one run, with this much scratch for each helper. Gives NULL, and the run goes on
// alone, if there is no pool, it has no helpers, another run holds it or memory is short.
OfframpPool *pool_hold(OfframpPool *pool, size_t scratch_bytes);

// The calls below take what pool_hold gave, NULL included.
void pool_release(OfframpPool *pool);
int pool_threads(const OfframpPool *pool);

// Does a job's units, with the caller's help and scratch, and returns when all are done.
void pool_run(OfframpPool *pool, Kernel *kernel, const void *job, int units, void *scratch);

#endif
