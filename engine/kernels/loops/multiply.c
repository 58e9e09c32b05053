// The innermost loop of every convolution: a tile of cells by output channels, summed in registers.
#include "engine/kernels/loops/loops.h"

#define MAX_ROWS 8

typedef enum { DENSE, DEPTHWISE, WIDE } Form;

#ifdef KERNEL_ELEMENT_u8
#define dot_in_form(form, sums, a, b) ((form) == WIDE ? dot_wide(sums, a, b) : dot(sums, a, b))
#else
#define dot_in_form(form, sums, a, b) dot(sums, a, b)
#endif

typedef struct {
    const char *next; // Weights that the block after this one starts with.
    int step;
} Prefetch;

INLINE void multiply_tile(const Product *product, int first, Prefetch ahead, const int rows,
                          const int vectors, const Form form) {
    const char *cells[MAX_ROWS];
    Sums sums[MAX_ROWS][MAX_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        cells[r] = product->in + product->cell_offsets[first + r];
        // Hides that the cells share a base, which GCC would otherwise add again for every word.
        __asm__("" : "+r"(cells[r]));
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] =
            HOLDS_LEVELS && product->start ? (Sums)ints_load(product->start + (ptrdiff_t)v * LANES)
                                           : (Sums){0};
    }
    const char *packed = product->weights;
    const int32_t *word = product->word_offsets, *const end = word + product->words;
    do {
        const ptrdiff_t offset = *word;
        Ints weights[MAX_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) weights[v] = ints_load(packed + (ptrdiff_t)v * VECTOR_BYTES);
        packed += (ptrdiff_t)vectors * VECTOR_BYTES;
        if (vectors * VECTOR_BYTES >= 128 && form != DEPTHWISE) {
            __builtin_prefetch(ahead.next, 0, 2);
            ahead.next += ahead.step;
        }
        UNROLL for (int r = 0; r < rows; r++) {
            int32_t shared;
            memcpy(&shared, cells[r] + offset, sizeof shared);
            UNROLL for (int v = 0; v < vectors; v++) {
                const Ints in = form == DEPTHWISE
                                    ? widen(cells[r] + offset + (ptrdiff_t)v * LANES * ELEMENT_BYTES)
                                    : ints_repeat(shared);
                sums[r][v] = dot_in_form(form, sums[r][v], in, weights[v]);
            }
        }
    } while (++word < end);
    Sums *out = product->sums + (ptrdiff_t)first * vectors;
    UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++) out[r * vectors + v] =
        sums[r][v];
}

INLINE void multiply_block(const Product *given, const int vectors, const Form form) {
    const Product product = *given;
    const int rows = TILE_ROWS(vectors);
    // The next block's weights come in from memory a little with each word of this one's tiles.
    Prefetch ahead = {product.weights + (ptrdiff_t)product.words * vectors * VECTOR_BYTES,
                      MIN(64, DIVIDE_UP(vectors * VECTOR_BYTES, DIVIDE_UP(product.cells, rows)))};
    for (int first = 0; first < product.cells; ahead.next += (ptrdiff_t)ahead.step * product.words) {
        const int left = product.cells - first;
        // Two middling tiles keep the multipliers busier than a full one and a scrap.
        const int count = left >= 2 * rows || left == rows ? rows : left > rows ? (left + 1) / 2 : left;
        if (count == rows)
            multiply_tile(&product, first, ahead, rows, vectors, form);
        else
            UNROLL for (int fewer = 1; fewer < rows; fewer++) if (count == fewer)
                multiply_tile(&product, first, ahead, fewer, vectors, form);
        first += count;
    }
}

void VARIANT(multiply_dense)(const Product *product) {
    UNROLL for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) if (product->vectors == vectors)
        multiply_block(product, vectors, DENSE);
}

void VARIANT(multiply_depthwise)(const Product *product) {
    UNROLL for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) if (product->vectors == vectors)
        multiply_block(product, vectors, DEPTHWISE);
}

void VARIANT(multiply_points)(const Product *product) {
#ifdef KERNEL_ELEMENT_u8
    UNROLL for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) if (product->vectors == vectors)
        multiply_block(product, vectors, WIDE);
#else
    VARIANT(multiply_dense)(product);
#endif
}

int64_t VARIANT(spin)(void) {
    enum { WORDS = 64, CELLS = 8 * TILE_ROWS(MAX_VECTORS), REPEATS = 50 };
    static const Ints zeros[2 * WORDS * MAX_VECTORS];
    Sums sums[CELLS * MAX_VECTORS];
    const Product product = {(const char *)zeros,
                             (const int32_t *)zeros,
                             (const int32_t *)zeros,
                             CELLS,
                             WORDS,
                             MAX_VECTORS,
                             (const char *)zeros,
                             NULL,
                             sums};
    for (int i = 0; i < REPEATS; i++)
        VARIANT(multiply_dense)(&product);
    return (int64_t)REPEATS * CELLS * WORDS * MAX_VECTORS * VECTOR_BYTES / ELEMENT_BYTES;
}
