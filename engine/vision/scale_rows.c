#include "engine/vision/scale_rows.h"

#include <string.h>

#include "engine/offramp.h"

static void blend_portable(const uint8_t *above, const uint8_t *below, int weight, int bytes, uint8_t *to) {
    const uint16_t up = SCALE_ONE - weight, down = weight;
    for (int i = 0; i < bytes; i++)
        to[i] = (uint16_t)(above[i] * up + below[i] * down + SCALE_ONE / 2) >> SCALE_WEIGHT_BITS;
}

// Mixes bytes 0 and 2 of two pixels at once, each in a 16-bit lane.
static uint32_t mix_even_bytes(uint32_t left, uint32_t right, const uint8_t weights[2]) {
    const uint32_t lanes = 0x00FF00FF, halves = 0x00010001 * (SCALE_ONE / 2);
    return ((left & lanes) * weights[0] + (right & lanes) * weights[1] + halves) >> SCALE_WEIGHT_BITS & lanes;
}

static void resample_from(int first, const uint8_t *from, const ScaleColumns *columns, uint8_t *to) {
    for (int x = first; x < columns->count; x++) {
        const uint8_t *group = from + 4 * columns->starts[x / SCALE_GROUP], *weights = columns->weights[x][0];
        uint32_t left, right;
        memcpy(&left, group + 4 * columns->taps[x][0], 4);
        memcpy(&right, group + 4 * columns->taps[x][1], 4);
        const uint32_t pixel =
            mix_even_bytes(left, right, weights) | mix_even_bytes(left >> 8, right >> 8, weights) << 8;
        memcpy(to + 4 * x, &pixel, 4);
    }
}

static void resample_portable(const uint8_t *from, const ScaleColumns *columns, uint8_t *to) {
    resample_from(0, from, columns, to);
}

static void sum_portable(const uint8_t *from, ptrdiff_t stride, int rows, int bytes,
                         uint16_t *restrict sums) {
    memset(sums, 0, sizeof *sums * bytes);
    for (int y = 0; y < rows; y++, from += stride)
        for (int i = 0; i < bytes; i++)
            sums[i] += from[i];
}

static void average_portable(const uint16_t *sums, int channels, int columns, int rows, int count,
                             uint8_t *to) {
    const float share = 1 / (float)(columns * rows);
    for (int x = 0; x < count; x++) {
        int32_t total[4] = {0};
        for (int i = 0; i < columns; i++, sums += channels)
            for (int channel = 0; channel < 4; channel++)
                total[channel] += sums[channel];
        for (int channel = 0; channel < 4; channel++)
            *to++ = (uint8_t)(int32_t)((float)total[channel] * share + 0.5f);
    }
}

const ScaleRows scale_rows_portable = {blend_portable, resample_portable, sum_portable, average_portable};

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static __m256i load(const void *address) {
    return _mm256_loadu_si256(address);
}

// vpmaddubsw takes one signed operand. A weight may be 128, so it is the pixels that are made signed.
AVX2 static __m256i flip_signs(__m256i bytes) {
    return _mm256_xor_si256(bytes, _mm256_set1_epi8(-128));
}

AVX2 static __m256i mix_pairs(__m256i weights, __m256i pairs) {
    const __m256i rounding_shift = _mm256_set1_epi16(1 << (15 - SCALE_WEIGHT_BITS));
    return _mm256_mulhrs_epi16(_mm256_maddubs_epi16(weights, pairs), rounding_shift);
}

AVX2 static void blend_avx2(const uint8_t *above, const uint8_t *below, int weight, int bytes, uint8_t *to) {
    if (bytes < 32) {
        blend_portable(above, below, weight, bytes, to);
        return;
    }
    const __m256i weights = _mm256_set1_epi16((int16_t)(weight << 8 | (SCALE_ONE - weight)));
    for (int next = 0; next < bytes; next += 32) {
        const int i = next + 32 <= bytes ? next : bytes - 32; // The last vector overlaps the one before.
        const __m256i up = flip_signs(load(above + i)), down = flip_signs(load(below + i));
        const __m256i mixed = _mm256_packs_epi16(mix_pairs(weights, _mm256_unpacklo_epi8(up, down)),
                                                 mix_pairs(weights, _mm256_unpackhi_epi8(up, down)));
        _mm256_storeu_si256((__m256i *)(to + i), flip_signs(mixed));
    }
}

AVX2 static inline __m256i resample_group(const uint8_t *from, const ScaleColumns *columns, int x) {
    const __m256i pair_channels =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15));
    const __m256i window = flip_signs(load(from + 4 * columns->starts[(unsigned)x / SCALE_GROUP]));
    const __m256i taps = _mm256_permutevar8x32_epi32(window, load(columns->taps[x]));
    return mix_pairs(load(columns->weights[x]), _mm256_shuffle_epi8(taps, pair_channels));
}

AVX2 static void resample_avx2(const uint8_t *from, const ScaleColumns *columns, uint8_t *to) {
    const int whole = columns->count - columns->count % (2 * SCALE_GROUP);
    for (int x = 0; x < whole; x += 2 * SCALE_GROUP) {
        const __m256i mixed = _mm256_packs_epi16(resample_group(from, columns, x),
                                                 resample_group(from, columns, x + SCALE_GROUP));
        const __m256i in_order = _mm256_permute4x64_epi64(mixed, _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu_si256((__m256i *)(to + 4 * x), flip_signs(in_order));
    }
    resample_from(whole, from, columns, to);
}

AVX2 static void sum_avx2(const uint8_t *from, ptrdiff_t stride, int rows, int bytes, uint16_t *sums) {
    const int whole = bytes - bytes % 16;
    for (int i = 0; i < whole; i += 16) {
        __m256i sum = _mm256_setzero_si256();
        for (int y = 0; y < rows; y++)
            sum = _mm256_add_epi16(
                sum, _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(from + y * stride + i))));
        _mm256_storeu_si256((__m256i *)(sums + i), sum);
    }
    sum_portable(from + whole, stride, rows, bytes - whole, sums + whole);
}

// Blocks of 2x2, of which an image has the most, four at a time. It leaves the last block, since it
// reads past each, and returns how many it did.
AVX2 static int average_quads_avx2(const uint16_t *sums, int channels, int count, uint8_t *to) {
    int x = 0;
    for (; x + 4 < count; x += 4, sums += 8 * channels) {
        __m256i means[2];
        for (int i = 0; i < 2; i++) {
            const uint16_t *first = sums + 2 * i * channels, *third = first + 4 * channels;
            const __m256i left = _mm256_loadu2_m128i((const void *)third, (const void *)first);
            const __m256i right =
                _mm256_loadu2_m128i((const void *)(third + channels), (const void *)(first + channels));
            means[i] = _mm256_mulhrs_epi16(_mm256_add_epi16(left, right), _mm256_set1_epi16(1 << 13));
        }
        const __m256i words = _mm256_unpacklo_epi64(means[0], means[1]);
        _mm_storeu_si128((void *)(to + 4 * x),
                         _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
    }
    return x;
}

AVX2 static void average_avx2(const uint16_t *sums, int channels, int columns, int rows, int count,
                              uint8_t *to) {
    const __m128 share = _mm_set1_ps(1 / (float)(columns * rows)), half = _mm_set1_ps(0.5f);
    const int done = columns == 2 && rows == 2 ? average_quads_avx2(sums, channels, count, to) : 0;
    sums += 2 * channels * done;
    for (int x = done; x < count; x++) {
        __m128i total = _mm_setzero_si128();
        for (int i = 0; i < columns; i++, sums += channels)
            total = _mm_add_epi32(total, _mm_cvtepu16_epi32(_mm_loadu_si64(sums)));
        const __m128i mean = _mm_cvttps_epi32(_mm_add_ps(_mm_mul_ps(_mm_cvtepi32_ps(total), share), half));
        const int32_t pixel = _mm_cvtsi128_si32(_mm_shuffle_epi8(mean, _mm_set1_epi32(0x0C080400)));
        memcpy(to + 4 * x, &pixel, 4);
    }
}
#endif

const ScaleRows *scale_rows_best(void) {
#ifdef __x86_64__
    static const ScaleRows avx2 = {blend_avx2, resample_avx2, sum_avx2, average_avx2};
    const char *isa; // Every other tier on x86 includes AVX2.
    if (offramp_isa(&isa) == OFFRAMP_OK && strcmp(isa, "portable") != 0)
        return &avx2;
#endif
    return &scale_rows_portable;
}
