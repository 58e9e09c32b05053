// The vector types and operations that the loops are written in. The compiler's target picks the header
// that supplies the ones that C's operators cannot spell:
//
//   floats_fma          a * b + c, rounded once, so that int8 results are the same on every tier
//   floats_min, _max, _floor, _round (to the nearest even integer)
//   floats_times_power  x * 2^n, for a whole n from -126 to 126
//   floats_lookup       table[index], for an index from 0 to 7
//   ints_load_u8, _u16  widen one element a lane
//   halves_load_u8      widen two bytes a lane to 16 bits each, where dot_u8 exists
//   ints_narrow_u8      saturate to bytes, at the vector's start
//   ints_narrow_u16     the same for numbers that fit 16 bits
//   ints_store_bytes    store the first bytes of a vector, fewer than all
//   dot_*               add to each lane the products of the elements in its word
//   dot_wide            the same for 16-bit elements, where dot_u8 exists
#ifndef OFFRAMP_ENGINE_KERNELS_ISA_VECTOR_H
#define OFFRAMP_ENGINE_KERNELS_ISA_VECTOR_H

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(KERNEL_ISA_portable) || defined(__aarch64__)
#define VECTOR_BYTES 16
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#else
#define VECTOR_BYTES 32
#endif
#define LANES (VECTOR_BYTES / 4)

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Unsigneds __attribute__((vector_size(VECTOR_BYTES))); // For sums that may wrap around.

INLINE Ints ints_load(const void *from) {
    Ints value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE Floats floats_load(const void *from) {
    return (Floats)ints_load(from);
}

INLINE void ints_store(void *to, Ints value) {
    memcpy(to, &value, sizeof value);
}

INLINE Ints ints_repeat(int32_t value) {
    return value - (Ints){0};
}

INLINE Floats floats_repeat(float value) {
    return value - (Floats){0};
}

INLINE Floats floats_from_ints(Ints value) {
    return __builtin_convertvector(value, Floats);
}

INLINE Ints floats_truncate(Floats value) {
    return __builtin_convertvector(value, Ints);
}

INLINE Floats floats_abs(Floats value) {
    return (Floats)((Ints)value & INT32_MAX);
}

// `mask` is the result of a comparison.
INLINE Floats floats_select(Ints mask, Floats if_set, Floats otherwise) {
    return (Floats)(((Ints)if_set & mask) | ((Ints)otherwise & ~mask));
}

#if defined(KERNEL_ISA_portable)
#include "engine/kernels/isa/portable.h"
#elif defined(__aarch64__)
#include "engine/kernels/isa/neon.h"
#elif defined(__AVX512F__)
#include "engine/kernels/isa/avx512.h"
#else
#include "engine/kernels/isa/avx2.h"
#endif

#if VECTOR_BYTES < 64
INLINE Floats floats_times_power(Floats x, Floats n) {
    return x * (Floats)((floats_truncate(n) + 127) << 23);
}

INLINE void ints_store_bytes(void *to, Ints value, int bytes) {
    memcpy(to, &value, (size_t)bytes);
}
#endif

// Stores the first `count` elements of `size` bytes, where LANES of them is the usual case.
INLINE void ints_store_first(void *to, Ints value, int count, int size) {
    if (count >= LANES)
        memcpy(to, &value, (size_t)LANES * (size_t)size);
    else
        ints_store_bytes(to, value, count * size);
}

INLINE void ints_store_up_to(void *to, Ints value, int bytes) {
    if (bytes >= VECTOR_BYTES)
        ints_store(to, value);
    else
        ints_store_bytes(to, value, bytes);
}

// The name of this build's copy of a function or table, such as conv_avx512_u8.
#define VARIANT(name) VARIANT_JOIN(name, KERNEL_VARIANT)
#define VARIANT_JOIN(name, variant) VARIANT_PASTE(name, variant)
#define VARIANT_PASTE(name, variant) name##_##variant

#endif
