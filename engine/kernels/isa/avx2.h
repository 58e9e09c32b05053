// AVX2 and FMA, with AVX-VNNI where the element needs it. Included by vector.h.
#include <immintrin.h>

#define MAX_VECTORS 2
#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : 6)

INLINE Floats floats_fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE Floats floats_min(Floats a, Floats b) {
    return _mm256_min_ps(a, b);
}

INLINE Floats floats_max(Floats a, Floats b) {
    return _mm256_max_ps(a, b);
}

INLINE Floats floats_floor(Floats x) {
    return _mm256_floor_ps(x);
}

INLINE Ints floats_round(Floats x) {
    return (Ints)_mm256_cvtps_epi32(x);
}

INLINE Floats floats_lookup(const float table[8], Ints index) {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)index);
}

INLINE Ints ints_load_u8(const void *from) {
    return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE Ints ints_load_u16(const void *from) {
    return (Ints)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE Ints halves_load_u8(const void *from) {
    return (Ints)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

INLINE Ints ints_narrow_u8(Ints x) {
    const __m128i halves =
        _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
    return (Ints)_mm256_castsi128_si256(_mm_packus_epi16(halves, halves));
}

INLINE Ints ints_narrow_u16(Ints x) {
    return (Ints)_mm256_castsi128_si256(
        _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1)));
}

INLINE Floats dot_f32(Floats sums, Floats a, Floats b) {
    return floats_fma(a, b, sums);
}

// vpmaddubsw would take bytes, but saturates at 2 * 255 * 127, and with the vpmaddwd that must follow it is
// no faster than this. In assembly to keep GCC 12 from spilling sums.
INLINE Ints dot_i16(Ints sums, Ints a, Ints b) {
    Ints products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
    return sums;
}

INLINE Ints dot_u8(Ints sums, Ints levels, Ints weights) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(levels), "x"(weights));
    return sums;
}

INLINE Ints dot_wide(Ints sums, Ints a, Ints b) {
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}
