// Loading and storing the floats of plain tensors, which have no slack after them.
#ifndef OFFRAMP_ENGINE_KERNELS_LOOPS_PLAIN_H
#define OFFRAMP_ENGINE_KERNELS_LOOPS_PLAIN_H

#include <stddef.h>

#include "base/numbers.h"
#include "engine/kernels/isa/vector.h"

INLINE Floats load_up_to(const float *from, ptrdiff_t count, float filler) {
    if (count >= LANES)
        return floats_load(from);
    Floats value = floats_repeat(filler);
#if VECTOR_BYTES == 64
    return _mm512_mask_loadu_ps(value, (__mmask16)((1U << count) - 1), from);
#else
    for (int i = 0; i < count; i++)
        value[i] = from[i];
    return value;
#endif
}

INLINE void store_up_to(float *to, Floats value, ptrdiff_t count) {
    ints_store_first(to, (Ints)value, (int)MIN(count, LANES), 4);
}

#endif
