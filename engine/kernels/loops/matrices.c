// The product of two plain matrices in bf16, as attention has. The right one is packed like weights, a panel
// at a time, and the convolutions' inner loop does the rest.
#include "engine/kernels/loops/loops.h"
#include "engine/kernels/loops/plain.h"

enum {
    PANEL_VECTORS = 4,
    PANEL_COLUMNS = PANEL_VECTORS * LANES,
    PANEL_DEPTH = 256,
    BAND_ROWS = 4 * TILE_ROWS(PANEL_VECTORS),
};

// Part of a matrix whose rows are `stride` floats apart.
typedef struct {
    const float *first;
    ptrdiff_t stride;
    int rows, columns;
} Part;

// A word holds one column of two rows.
static void pack_right(Part b, Ints *words) {
    for (int row = 0; row < b.rows; row += 2, b.first += 2 * b.stride) {
        for (int column = 0; column < b.columns; column += LANES) {
            const int left = b.columns - column;
            const Floats even = load_up_to(b.first + column, left, 0);
            const Floats odd =
                row + 1 < b.rows ? load_up_to(b.first + b.stride + column, left, 0) : (Floats){0};
            *words++ = floats_pair_bf16(even, odd);
        }
    }
}

static void narrow_left(Part a, Stored band[BAND_ROWS][PANEL_DEPTH]) {
    for (int row = 0; row < a.rows; row++, a.first += a.stride)
        for (int column = 0; column < a.columns; column += LANES)
            ints_store_first(&band[row][column], encode(load_up_to(a.first + column, a.columns - column, 0)),
                             LANES, ELEMENT_BYTES);
}

static void store_sums(const Sums *sums, int rows, int columns, bool adds, float *out, ptrdiff_t stride) {
    for (int row = 0; row < rows; row++, out += stride)
        for (int column = 0; column < columns; column += LANES, sums++)
            store_up_to(out + column, adds ? *sums + load_up_to(out + column, columns - column, 0) : *sums,
                        columns - column);
}

void VARIANT(multiply_matrices)(const float *a, const float *b, float *out, ptrdiff_t rows, ptrdiff_t depth,
                                ptrdiff_t columns) {
    Ints panel[PANEL_DEPTH / 2 * PANEL_VECTORS];
    Stored band[BAND_ROWS][PANEL_DEPTH];
    Sums sums[BAND_ROWS * PANEL_VECTORS];
    int32_t row_offsets[BAND_ROWS], word_offsets[PANEL_DEPTH / 2];
    for (int i = 0; i < BAND_ROWS; i++)
        row_offsets[i] = i * (int32_t)sizeof *band;
    for (int i = 0; i < PANEL_DEPTH / 2; i++)
        word_offsets[i] = 4 * i;
    Product product = {.in = (const char *)band,
                       .cell_offsets = row_offsets,
                       .word_offsets = word_offsets,
                       .weights = (const char *)panel,
                       .sums = sums};
    for (ptrdiff_t left = 0; left < columns; left += PANEL_COLUMNS) {
        const int width = (int)MIN(PANEL_COLUMNS, columns - left);
        product.vectors = DIVIDE_UP(width, LANES);
        for (ptrdiff_t k = 0; k < depth; k += PANEL_DEPTH) {
            const int length = (int)MIN(PANEL_DEPTH, depth - k);
            product.words = DIVIDE_UP(length, 2);
            pack_right((Part){b + k * columns + left, columns, length, width}, panel);
            for (ptrdiff_t top = 0; top < rows; top += BAND_ROWS) {
                product.cells = (int)MIN(BAND_ROWS, rows - top);
                narrow_left((Part){a + top * depth + k, depth, product.cells, length}, band);
                VARIANT(multiply_dense)(&product);
                store_sums(sums, product.cells, width, k > 0, out + top * columns + left, columns);
            }
        }
    }
}
