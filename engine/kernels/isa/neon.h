// 64-bit ARM, with or without the dot product. Included by vector.h.
#include <arm_neon.h>

// Without the dot product, each vector of weights takes two registers.
#if defined(KERNEL_ELEMENT_s8) && !defined(__ARM_FEATURE_DOTPROD)
#define MAX_VECTORS 2
#else
#define MAX_VECTORS 4
#endif
#define TILE_ROWS(vectors) ((vectors) <= 2 ? 8 : 6)

INLINE Floats floats_fma(Floats a, Floats b, Floats c) {
    return vfmaq_f32(c, a, b);
}

INLINE Floats floats_min(Floats a, Floats b) {
    return vminnmq_f32(a, b);
}

INLINE Floats floats_max(Floats a, Floats b) {
    return vmaxnmq_f32(a, b);
}

INLINE Floats floats_floor(Floats x) {
    return vrndmq_f32(x);
}

INLINE Ints floats_round(Floats x) {
    return vcvtnq_s32_f32(x);
}

INLINE Floats floats_lookup(const float table[8], Ints index) {
    const uint8x16x2_t bytes = {{(uint8x16_t)floats_load(table), (uint8x16_t)floats_load(table + 4)}};
    return (Floats)vqtbl2q_u8(bytes, (uint8x16_t)(index * 0x04040404 + 0x03020100));
}

INLINE Ints ints_load_u8(const void *from) {
    return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(from))));
}

INLINE Ints ints_narrow_u8(Ints x) {
    const int16x4_t halves = vqmovn_s32(x);
    const uint8x8_t bytes = vqmovun_s16(vcombine_s16(halves, halves));
    return (Ints)vcombine_u8(bytes, bytes);
}

INLINE Floats dot_f32(Floats sums, Floats a, Floats b) {
    return floats_fma(a, b, sums);
}

INLINE Ints dot_s8(Ints sums, Ints levels, Ints weights) {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(sums, (int8x16_t)levels, (int8x16_t)weights);
#else
    // No weight is -128, so two products fit 16 bits.
    const int16x8_t firsts = vmull_s8((int8x8_t)vmovn_s32(levels), (int8x8_t)vmovn_s32(weights));
    return vpadalq_s16(
        sums, vmlal_s8(firsts, (int8x8_t)vshrn_n_s32(levels, 16), (int8x8_t)vshrn_n_s32(weights, 16)));
#endif
}
