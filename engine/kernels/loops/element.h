// The element that this build of the loops works in: how it is loaded, multiplied and stored.
#ifndef OFFRAMP_ENGINE_KERNELS_LOOPS_ELEMENT_H
#define OFFRAMP_ENGINE_KERNELS_LOOPS_ELEMENT_H

#include "base/numbers.h"
#include "engine/kernels/isa/vector.h"
#include "engine/kernels/kernels.h"

// Stored   one element, as a type whose order is that of the numbers, negative bf16 apart
// Sums     a vector of sums of products
// dot      adds the products of two vectors of words
// widen    loads one element into the start of each lane
// decode   the numbers, or levels, of what `widen` gave
// encode   the reverse, with the elements packed at the vector's start
#if defined(KERNEL_ELEMENT_f32)
#define ELEMENT ELEMENT_F32
#define HOLDS_LEVELS 0
typedef float Stored;
typedef Floats Sums;
#define dot(sums, a, b) dot_f32(sums, (Floats)(a), (Floats)(b))
#define widen ints_load
#define decode(lanes) ((Floats)(lanes))
#define encode(numbers) ((Ints)(numbers))

#elif defined(KERNEL_ELEMENT_bf16)
#define ELEMENT ELEMENT_BF16
#define HOLDS_LEVELS 0
typedef int16_t Stored;
typedef Floats Sums;
#define dot dot_bf16
#define widen ints_load_u16
#define decode(lanes) ((Floats)((Unsigneds)(lanes) << 16))
#define encode floats_narrow_bf16

#elif defined(KERNEL_ELEMENT_u8)
#define ELEMENT ELEMENT_U8
#define HOLDS_LEVELS 1
typedef uint8_t Stored;
typedef Ints Sums;
#define dot dot_u8
#define widen ints_load_u8
#define decode floats_from_ints
#define encode(levels) ints_narrow_u8(floats_round(levels))

#elif defined(KERNEL_ELEMENT_s8)
#define ELEMENT ELEMENT_S8
#define HOLDS_LEVELS 1
typedef int8_t Stored;
typedef Ints Sums;
#define dot dot_s8
#define widen ints_load_u8
#define decode(lanes) floats_from_ints((lanes) ^ 0x80)
#define encode(levels) (ints_narrow_u8(floats_round(levels)) ^ (int32_t)0x80808080)

#else
#define ELEMENT ELEMENT_I16
#define HOLDS_LEVELS 1
typedef int16_t Stored;
typedef Ints Sums;
#define dot dot_i16
#define widen ints_load_u16
#define decode floats_from_ints
#define encode(levels)                                                                                       \
    ints_narrow_u16(floats_round(floats_min(floats_max(levels, floats_repeat(0)), floats_repeat(255))))
#endif

#define ELEMENT_BYTES ((int)sizeof(Stored))

// A map's Levels for one vector of channels.
typedef struct {
    Floats factor, zero;
} Scale;

INLINE Scale scale_for_loading(const Map *map, int channel) {
    if (!HOLDS_LEVELS || map->element != ELEMENT)
        return (Scale){0};
    return (Scale){floats_load(map->levels.step + channel), floats_load(map->levels.zero + channel)};
}

INLINE Scale scale_for_storing(const Map *map, int channel) {
    if (!HOLDS_LEVELS || map->element != ELEMENT)
        return (Scale){0};
    return (Scale){floats_load(map->levels.inverse_step + channel), floats_load(map->levels.zero + channel)};
}

// These take the address of a cell. `is_float` is for an F32 map beside the build's own element.
INLINE Floats numbers_load(const char *cell, int channel, Scale scale, bool is_float) {
    if (is_float)
        return floats_load(cell + (ptrdiff_t)channel * 4);
    const Floats held = decode(widen(cell + (ptrdiff_t)channel * ELEMENT_BYTES));
    return HOLDS_LEVELS ? (held - scale.zero) * scale.factor : held;
}

INLINE void numbers_store(char *cell, int channel, int count, Floats numbers, Scale scale, bool is_float) {
    if (is_float) {
        ints_store_first(cell + (ptrdiff_t)channel * 4, (Ints)numbers, count, 4);
        return;
    }
    const Floats held = HOLDS_LEVELS ? floats_fma(numbers, scale.factor, scale.zero) : numbers;
    ints_store_first(cell + (ptrdiff_t)channel * ELEMENT_BYTES, encode(held), count, ELEMENT_BYTES);
}

#endif
