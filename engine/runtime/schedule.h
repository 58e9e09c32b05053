// How a convolution is computed and cut up, given the sizes of caches and the number of threads.
#ifndef OFFRAMP_ENGINE_RUNTIME_SCHEDULE_H
#define OFFRAMP_ENGINE_RUNTIME_SCHEDULE_H

#include "engine/graph/layer.h"
#include "engine/kernels/kernels.h"

// The fastest method for an output of this size. One that is wanted only at some cells gets no tiles.
Method schedule_method(const Layer *layer, const KernelSet *kernels, int height, int width, bool is_lazy);

// Sets a job's count (unless it lists its cells), chunk and order, and gives its units.
int schedule_conv(ConvJob *job, const KernelSet *kernels, int threads);

// What each thread needs for a job, however many share it.
size_t schedule_scratch_bytes(const ConvJob *job, const KernelSet *kernels);

#endif
