#include "engine/vision/yuv_rows.h"

#include <string.h>

#include "base/numbers.h"
#include "engine/vision/scale_rows.h"

static void interleave_portable(const uint8_t *const rows[3], int shift, int left, int end, uint8_t *to) {
    const uint8_t *luma = rows[0], *u = rows[1], *v = rows[2];
    for (int x = left; x < end; x++, to += 4) {
        const uint32_t pixel = luma[x] | u[x >> shift] << 8 | v[x >> shift] << 16;
        memcpy(to, &pixel, 4);
    }
}

static inline uint32_t convert_pixel(const ColourMatrix *matrix, uint32_t pixel) {
    const int32_t luma = (uint8_t)pixel, u = (uint8_t)(pixel >> 8), v = (uint8_t)(pixel >> 16);
    uint32_t converted = 0;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        const int16_t *gains = matrix->gains[i];
        const int32_t value =
            (gains[0] * luma + gains[1] * u + gains[2] * v + matrix->offsets[i]) >> COLOUR_BITS;
        converted |= (uint32_t)CLAMP(value, 0, 255) << 8 * i;
    }
    return converted;
}

static void convert_portable(const ColourMatrix *matrix, uint32_t *pixels, int count) {
    enum { LANES = 8 }; // A fixed count, so that the compiler makes vectors of it.
    const ColourMatrix held = *matrix;
    for (; count >= LANES; count -= LANES, pixels += LANES)
        for (int x = 0; x < LANES; x++)
            pixels[x] = convert_pixel(&held, pixels[x]);
    for (int x = 0; x < count; x++)
        pixels[x] = convert_pixel(&held, pixels[x]);
}

const YuvRows yuv_rows_portable = {interleave_portable, convert_portable};

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static __m256i widen_twice(const uint8_t *four) {
    const __m128i samples = _mm_loadu_si32(four);
    return _mm256_cvtepu8_epi32(_mm_unpacklo_epi8(samples, samples));
}

// For colour that is halved, as nearly every video's is.
AVX2 static void interleave_avx2(const uint8_t *const rows[3], int shift, int left, int end, uint8_t *to) {
    int x = shift == 1 ? MIN(ROUND_UP(left, 2), end) : end;
    interleave_portable(rows, shift, left, x, to);
    for (; x + 8 <= end; x += 8) {
        const __m256i luma = _mm256_cvtepu8_epi32(_mm_loadu_si64(rows[0] + x));
        const __m256i u = _mm256_slli_epi32(widen_twice(rows[1] + x / 2), 8);
        const __m256i v = _mm256_slli_epi32(widen_twice(rows[2] + x / 2), 16);
        _mm256_storeu_si256((void *)(to + 4 * (x - left)), _mm256_or_si256(luma, _mm256_or_si256(u, v)));
    }
    interleave_portable(rows, shift, x, end, to + 4 * (x - left));
}

AVX2 static void convert_avx2(const ColourMatrix *matrix, uint32_t *pixels, int count) {
    __m256i even_gains[3], odd_gains[3], offsets[3];
    for (int i = 0; i < 3; i++) {
        const int16_t *gains = matrix->gains[i];
        even_gains[i] = _mm256_unpacklo_epi16(_mm256_set1_epi16(gains[0]), _mm256_set1_epi16(gains[2]));
        odd_gains[i] = _mm256_set1_epi32((uint16_t)gains[1]);
        offsets[i] = _mm256_set1_epi32(matrix->offsets[i]);
    }
    const __m256i by_pixel =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    for (; count >= 8; count -= 8, pixels += 8) {
        const __m256i stored = _mm256_loadu_si256((const void *)pixels);
        const __m256i even = _mm256_and_si256(stored, _mm256_set1_epi16(0xFF)),
                      odd = _mm256_srli_epi16(stored, 8);
        __m256i values[3];
#pragma GCC unroll 3
        for (int i = 0; i < 3; i++) {
            const __m256i sum = _mm256_add_epi32(_mm256_madd_epi16(even, even_gains[i]),
                                                 _mm256_madd_epi16(odd, odd_gains[i]));
            values[i] = _mm256_srai_epi32(_mm256_add_epi32(sum, offsets[i]), COLOUR_BITS);
        }
        const __m256i by_channel = _mm256_packus_epi16(_mm256_packs_epi32(values[0], values[1]),
                                                       _mm256_packs_epi32(values[2], _mm256_setzero_si256()));
        _mm256_storeu_si256((void *)pixels, _mm256_shuffle_epi8(by_channel, by_pixel));
    }
    convert_portable(matrix, pixels, count);
}
#endif

const YuvRows *yuv_rows_best(void) {
#ifdef __x86_64__
    static const YuvRows avx2 = {interleave_avx2, convert_avx2};
    if (scale_rows_best() != &scale_rows_portable)
        return &avx2;
#endif
    return &yuv_rows_portable;
}
