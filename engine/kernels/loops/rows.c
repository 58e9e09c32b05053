// The RowKernels. They round alike on every tier, so an int8 network with float parts still does.
#include "base/numbers.h"
#include "engine/kernels/loops/activation.h"
#include "engine/kernels/loops/plain.h"

static void activate_rows(Activation activation, const float *in, float *out, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        store_up_to(out + i, activate(activation, load_up_to(in + i, count - i, 0), false), count - i);
}

static void combine(Arithmetic arithmetic, const float *a, int a_step, const float *b, int b_step, float *out,
                    ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const Floats x = a_step ? load_up_to(a + i, count - i, 1) : floats_repeat(*a);
        const Floats y = b_step ? load_up_to(b + i, count - i, 1) : floats_repeat(*b);
        store_up_to(out + i,
                    arithmetic == ARITHMETIC_ADD        ? x + y
                    : arithmetic == ARITHMETIC_MULTIPLY ? x * y
                    : arithmetic == ARITHMETIC_SUBTRACT ? x - y
                                                        : x / y,
                    count - i);
    }
}

// Sums go through 16 partial ones whatever the vector's width, which fixes their order.
enum { PARTS = 16 };

INLINE float fold_parts(const Floats *vectors, bool takes_largest) {
    float parts[PARTS];
    memcpy(parts, vectors, sizeof parts);
    UNROLL for (int half = PARTS / 2; half; half /= 2) for (int i = 0; i < half; i++) parts[i] =
        takes_largest ? MAX(parts[i], parts[i + half]) : parts[i] + parts[i + half];
    return parts[0];
}

// The sum of (x - centre), or of its square.
INLINE float sum_row(const float *row, ptrdiff_t count, float centre, bool squares) {
    Floats sums[PARTS / LANES] = {0};
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const Floats term = load_up_to(row + i, count - i, centre) - centre;
        sums[i / LANES % (PARTS / LANES)] += squares ? term * term : term;
    }
    return fold_parts(sums, false);
}

static void softmax(const float *in, float *out, ptrdiff_t rows, ptrdiff_t columns) {
    for (ptrdiff_t row = 0; row < rows; row++, in += columns, out += columns) {
        Floats peaks[PARTS / LANES];
        peaks[0] = floats_repeat(-INFINITY);
        for (ptrdiff_t i = 0; i < columns; i += LANES)
            peaks[0] = floats_max(peaks[0], load_up_to(in + i, columns - i, -INFINITY));
        for (int i = 1; i < PARTS / LANES; i++)
            peaks[i] = peaks[0];
        const float peak = fold_parts(peaks, true);
        for (ptrdiff_t i = 0; i < columns; i += LANES)
            store_up_to(out + i, floats_exp2((load_up_to(in + i, columns - i, 0) - peak) * (float)M_LOG2E),
                        columns - i);
    }
    // A pass of its own, so that no row waits for its own stores.
    for (ptrdiff_t row = 0; row < rows; row++) {
        out -= columns;
        const float share = 1 / sum_row(out, columns, 0, false);
        for (ptrdiff_t i = 0; i < columns; i += LANES)
            store_up_to(out + i, load_up_to(out + i, columns - i, 0) * share, columns - i);
    }
}

static void normalize(const float *in, const float *gain, const float *bias, float epsilon, float *out,
                      ptrdiff_t rows, ptrdiff_t columns) {
    for (ptrdiff_t row = 0; row < rows; row++, in += columns, out += columns) {
        const float mean = sum_row(in, columns, 0, false) / (float)columns;
        const float factor = 1 / sqrtf(sum_row(in, columns, mean, true) / (float)columns + epsilon);
        for (ptrdiff_t i = 0; i < columns; i += LANES) {
            const ptrdiff_t left = columns - i;
            const Floats scaled =
                (load_up_to(in + i, left, 0) - mean) * factor * load_up_to(gain + i, left, 0);
            store_up_to(out + i, bias ? scaled + load_up_to(bias + i, left, 0) : scaled, left);
        }
    }
}

// Zipping each row of the top half with one of the bottom half, log2(LANES) times, transposes a square.
INLINE void transpose_square(Floats square[LANES]) {
#if LANES == 16
#define ZIP(a, b, n)                                                                                         \
    __builtin_shufflevector(a, b, (n), (n) + 16, (n) + 1, (n) + 17, (n) + 2, (n) + 18, (n) + 3, (n) + 19,    \
                            (n) + 4, (n) + 20, (n) + 5, (n) + 21, (n) + 6, (n) + 22, (n) + 7, (n) + 23)
#elif LANES == 8
#define ZIP(a, b, n)                                                                                         \
    __builtin_shufflevector(a, b, (n), (n) + 8, (n) + 1, (n) + 9, (n) + 2, (n) + 10, (n) + 3, (n) + 11)
#else
#define ZIP(a, b, n) __builtin_shufflevector(a, b, (n), (n) + 4, (n) + 1, (n) + 5)
#endif
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        Floats zipped[LANES];
        UNROLL for (ptrdiff_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = ZIP(square[i], square[i + LANES / 2], 0);
            zipped[2 * i + 1] = ZIP(square[i], square[i + LANES / 2], LANES / 2);
        }
        UNROLL for (int i = 0; i < LANES; i++) square[i] = zipped[i];
    }
}

static void transpose(const float *in, ptrdiff_t in_stride, float *out, ptrdiff_t out_stride, ptrdiff_t rows,
                      ptrdiff_t columns) {
    for (ptrdiff_t left = 0; left < columns; left += LANES) {
        for (ptrdiff_t top = 0; top < rows; top += LANES) {
            Floats square[LANES];
            UNROLL for (int i = 0; i < LANES; i++) square[i] =
                load_up_to(in + MIN(top + i, rows - 1) * in_stride + left, columns - left, 0);
            transpose_square(square);
            UNROLL for (int i = 0; i < LANES; i++) if (left + i < columns)
                store_up_to(out + (left + i) * out_stride + top, square[i], rows - top);
        }
    }
}

#define STRIP_VECTORS MIN(MAX_VECTORS, 4)
#define STRIP_ROWS TILE_ROWS(STRIP_VECTORS)

// Columns from `b`'s first on, `width` of them in `vectors` vectors. Spare rows repeat the last one.
INLINE void multiply_strip(const float *a, const float *b, float *out, ptrdiff_t rows, ptrdiff_t depth,
                           ptrdiff_t columns, ptrdiff_t width, const int vectors) {
    const ptrdiff_t last_lanes = ((width - 1) & (LANES - 1)) + 1;
    for (ptrdiff_t top = 0; top < rows; top += STRIP_ROWS) {
        Floats sums[STRIP_ROWS][STRIP_VECTORS] = {0};
        for (ptrdiff_t k = 0; k < depth; k++) {
            Floats right[STRIP_VECTORS];
            UNROLL for (ptrdiff_t v = 0; v < vectors; v++) right[v] =
                load_up_to(b + k * columns + v * LANES, v + 1 < vectors ? LANES : last_lanes, 0);
            UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
                const Floats left = floats_repeat(a[MIN(top + r, rows - 1) * depth + k]);
                UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = floats_fma(left, right[v], sums[r][v]);
            }
        }
        UNROLL for (int r = 0; r < STRIP_ROWS; r++) UNROLL for (ptrdiff_t v = 0; v < vectors; v++)
            store_up_to(out + MIN(top + r, rows - 1) * columns + v * LANES, sums[r][v],
                        v + 1 < vectors ? LANES : last_lanes);
    }
}

static void multiply(const float *a, const float *b, float *out, ptrdiff_t rows, ptrdiff_t depth,
                     ptrdiff_t columns) {
    for (ptrdiff_t left = 0; left < columns; left += (ptrdiff_t)STRIP_VECTORS * LANES) {
        const ptrdiff_t width = MIN((ptrdiff_t)STRIP_VECTORS * LANES, columns - left);
        UNROLL for (int vectors = 1; vectors <= STRIP_VECTORS;
                    vectors++) if (DIVIDE_UP(width, LANES) == vectors)
            multiply_strip(a, b + left, out + left, rows, depth, columns, width, vectors);
    }
}

const RowKernels VARIANT(rows) = {activate_rows, combine, softmax, normalize, transpose, multiply};
