// How each channel of a map is held in 8 bits.
#ifndef OFFRAMP_ENGINE_RUNTIME_LEVELS_H
#define OFFRAMP_ENGINE_RUNTIME_LEVELS_H

#include "base/region.h"
#include "engine/kernels/kernels.h"

// Every channel has its own step and zero. The producer's tail and the consumer's weights absorb them, so
// that costs nothing, and maps can be joined without rescaling.
typedef struct {
    float *step, *inverse_step, *zero;
    float *mean; // The channel's usual number, which shows what rounding a weight does to a sum.
} Quantization;

OfframpStatus quantization_create(Region *region, int channels, Quantization *quantization);

// Sets one channel to hold the numbers from `low` to `high`, which have zero between them.
void quantization_set(Quantization *quantization, int channel, float low, float high, float mean);

void quantization_copy(Quantization *to, int to_channel, const Quantization *from, int from_channel);

// The channels from `first` on.
Quantization quantization_from(Quantization whole, int first);

#endif
