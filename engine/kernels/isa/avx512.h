// AVX-512 F, BW, DQ and VL, with VNNI or BF16 where the element needs it. Included by vector.h.
#include <immintrin.h>

#define MAX_VECTORS 5
#define TILE_ROWS(vectors) ((vectors) <= 3 ? 8 : (vectors) == 4 ? 6 : 5)

INLINE Floats floats_fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE Floats floats_min(Floats a, Floats b) {
    return _mm512_min_ps(a, b);
}

INLINE Floats floats_max(Floats a, Floats b) {
    return _mm512_max_ps(a, b);
}

INLINE Floats floats_floor(Floats x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE Ints floats_round(Floats x) {
    return (Ints)_mm512_cvtps_epi32(x);
}

INLINE Floats floats_times_power(Floats x, Floats n) {
    return _mm512_scalef_ps(x, n);
}

INLINE Floats floats_lookup(const float table[8], Ints index) {
    return _mm512_permutexvar_ps((__m512i)index, _mm512_castps256_ps512(_mm256_loadu_ps(table)));
}

INLINE Ints ints_load_u8(const void *from) {
    return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE Ints ints_load_u16(const void *from) {
    return (Ints)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

INLINE Ints halves_load_u8(const void *from) {
    return (Ints)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

INLINE Ints ints_narrow_u8(Ints x) {
    return (Ints)_mm512_castsi128_si512(
        _mm512_cvtusepi32_epi8(_mm512_max_epi32((__m512i)x, _mm512_setzero_si512())));
}

INLINE Ints ints_narrow_u16(Ints x) {
    return (Ints)_mm512_castsi256_si512(_mm512_cvtepi32_epi16((__m512i)x));
}

INLINE void ints_store_bytes(void *to, Ints value, int bytes) {
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << bytes) - 1, (__m512i)value);
}

INLINE Floats dot_f32(Floats sums, Floats a, Floats b) {
    return floats_fma(a, b, sums);
}

// In assembly because GCC 12 copies every sum to another register and back around the intrinsics.
INLINE Ints dot_u8(Ints sums, Ints levels, Ints weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
    return sums;
}

INLINE Ints dot_wide(Ints sums, Ints a, Ints b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

INLINE Floats dot_bf16(Floats sums, Ints a, Ints b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

#ifdef __AVX512BF16__
INLINE Ints floats_narrow_bf16(Floats x) {
    return (Ints)_mm512_castsi256_si512((__m256i)_mm512_cvtneps_pbh(x));
}

// Each lane gets the bf16 of its `low` and of its `high`.
INLINE Ints floats_pair_bf16(Floats low, Floats high) {
    const __m512i lows = _mm512_cvtepu16_epi32((__m256i)_mm512_cvtneps_pbh(low));
    const __m512i highs = _mm512_cvtepu16_epi32((__m256i)_mm512_cvtneps_pbh(high));
    return (Ints)((Unsigneds)lows | (Unsigneds)highs << 16);
}
#endif
