#include "engine/runtime/levels.h"

#include <math.h>

#include "base/fail.h"

OfframpStatus quantization_create(Region *region, int channels, Quantization *quantization) {
    const ptrdiff_t length = channels + KERNEL_SLACK_FLOATS;
    float *arrays = REGION_NEW(region, float, 4 * length);
    if (!arrays)
        return FAIL_NO_MEMORY();
    *quantization = (Quantization){arrays, arrays + length, arrays + 2 * length, arrays + 3 * length};
    return OFFRAMP_OK;
}

void quantization_set(Quantization *quantization, int channel, float low, float high, float mean) {
    const float step = fmaxf((high - low) / 255, 1e-12F);
    quantization->step[channel] = step;
    quantization->inverse_step[channel] = 1 / step;
    quantization->zero[channel] = rintf(-low / step);
    quantization->mean[channel] = mean;
}

void quantization_copy(Quantization *to, int to_channel, const Quantization *from, int from_channel) {
    to->step[to_channel] = from->step[from_channel];
    to->inverse_step[to_channel] = from->inverse_step[from_channel];
    to->zero[to_channel] = from->zero[from_channel];
    to->mean[to_channel] = from->mean[from_channel];
}

Quantization quantization_from(Quantization whole, int first) {
    if (!whole.step)
        return whole;
    return (Quantization){whole.step + first, whole.inverse_step + first, whole.zero + first,
                          whole.mean + first};
}
