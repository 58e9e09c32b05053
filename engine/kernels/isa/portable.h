// Plain C, for any CPU. Included by vector.h.
#define MAX_VECTORS 2
#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : 5)

// fmaf is emulated, slowly, on the CPUs that need this tier. The product is exact in double, and rounding
// the sum twice moves a float's last bit about once in 2^29 times.
INLINE Floats floats_fma(Floats a, Floats b, Floats c) {
    typedef double Doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    return __builtin_convertvector(__builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles) +
                                       __builtin_convertvector(c, Doubles),
                                   Floats);
}

INLINE Floats floats_min(Floats a, Floats b) {
    return floats_select(a < b, a, b);
}

INLINE Floats floats_max(Floats a, Floats b) {
    return floats_select(a > b, a, b);
}

// Adding 1.5 * 2^23 leaves no bits for a fraction. Callers saturate far inside the clamp.
INLINE Ints floats_round(Floats x) {
    const Floats clamped = floats_min(floats_max(x, floats_repeat(-0x1p22F)), floats_repeat(0x1p22F));
    return floats_truncate(clamped + 0x1.8p23F - 0x1.8p23F);
}

INLINE Floats floats_floor(Floats x) {
    const Ints truncated = floats_truncate(x);
    return floats_from_ints(truncated + (floats_from_ints(truncated) > x));
}

INLINE Floats floats_lookup(const float table[8], Ints index) {
    return (Floats){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

INLINE Ints ints_load_u8(const void *from) {
    const uint8_t *bytes = from;
    return (Ints){bytes[0], bytes[1], bytes[2], bytes[3]};
}

typedef uint16_t HalfWords __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE Ints ints_load_u16(const void *from) {
    HalfWords halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, Ints);
}

INLINE Ints ints_narrow_u16(Ints x) {
    const HalfWords halves = __builtin_convertvector(x, HalfWords);
    memcpy(&x, &halves, sizeof halves);
    return x;
}

INLINE Floats dot_f32(Floats sums, Floats a, Floats b) {
    return sums + a * b;
}

// Every x86-64 CPU has SSE2, and compilers do not find this instruction by themselves.
#ifdef __SSE2__
#include <emmintrin.h>
#endif

INLINE Ints dot_i16(Ints sums, Ints a, Ints b) {
#ifdef __SSE2__
    const Ints products = (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    const Ints a_low = (Ints)((Unsigneds)a << 16) >> 16, b_low = (Ints)((Unsigneds)b << 16) >> 16;
    const Ints products = a_low * b_low + (a >> 16) * (b >> 16);
#endif
    return (Ints)((Unsigneds)sums + (Unsigneds)products);
}
