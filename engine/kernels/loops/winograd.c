// 3x3 convolution by Winograd's minimal filtering, as in Lavin and Gray's "Fast Algorithms for
// Convolutional Neural Networks": transform tiles of the input, multiply at each point, transform back.
#include "engine/kernels/loops/loops.h"

#if defined(HAS_WINOGRAD2) || defined(HAS_WINOGRAD4)
#define MAX_SIDE 6

// Levels are transformed as integers, and their sums wrap around. See WINOGRAD_SUM_LIMIT.
#if HOLDS_LEVELS
typedef uint16_t Inputs __attribute__((vector_size(VECTOR_BYTES)));
typedef Unsigneds Outputs;
#define INPUT_LANES (2 * LANES)
#define POINT_BYTES 2
#ifdef KERNEL_ELEMENT_u8
#define inputs_load(from) ((Inputs)halves_load_u8(from))
#else
#define inputs_load(from) ((Inputs)ints_load(from))
#endif
#define inputs_store(to, value) ints_store(to, (Ints)(value))
#define plus_times(a, factor, b) ((a) + (factor) * (b))
#define minus_times(a, factor, b) ((a) - (factor) * (b))
#else
typedef Floats Inputs;
typedef Floats Outputs;
#define INPUT_LANES LANES
#define POINT_BYTES ELEMENT_BYTES
#define inputs_load(from) decode(widen(from))
#define inputs_store(to, value) ints_store_first(to, encode(value), LANES, ELEMENT_BYTES)
#define plus_times(a, factor, b) dot_f32(a, floats_repeat(factor), b)
#define minus_times(a, factor, b) dot_f32(a, floats_repeat(-(factor)), b)
#endif

// One line of B' d, in place.
INLINE void transform_inputs(Inputs *d, const int step, const int tile) {
    const Inputs d0 = d[0], d1 = d[step], d2 = d[2L * step], d3 = d[3L * step];
    if (tile == 2) {
        d[0] = d0 - d2;
        d[step] = d1 + d2;
        d[2L * step] = d2 - d1;
        d[3L * step] = d1 - d3;
        return;
    }
    const Inputs d4 = d[4L * step], d5 = d[5L * step];
    const Inputs even4 = minus_times(d4, 4, d2), odd4 = minus_times(d3, 4, d1), even = d4 - d2, odd = d3 - d1;
    d[0] = plus_times(even, 4, d0 - d2);
    d[step] = even4 + odd4;
    d[2L * step] = even4 - odd4;
    d[3L * step] = plus_times(even, 2, odd);
    d[4L * step] = minus_times(even, 2, odd);
    d[5L * step] = minus_times(d5 - d3, 4, odd);
}

// One line of A' m, in place at the line's start.
INLINE void transform_outputs(Outputs *m, const int step, const int tile) {
    const Outputs sum = m[step] + m[2L * step], difference = m[step] - m[2L * step];
    if (tile == 2) {
        m[0] += sum;
        m[step] = difference - m[3L * step];
        return;
    }
    const Outputs far_sum = m[3L * step] + m[4L * step], far_difference = m[3L * step] - m[4L * step];
    m[0] += sum + far_sum;
    m[step] = plus_times(difference, 2, far_difference);
    m[2L * step] = plus_times(sum, 4, far_sum);
    // The last point's weights are halved, to fit 16 bits.
    m[3L * step] = plus_times(plus_times(difference, 8, far_difference), 2, m[5L * step]);
}

// Takes out the factor that made the weights of levels whole: 4, or 576 = 9 * 64.
INLINE Sums output_to_sum(Outputs output, Ints start, const int tile) {
    const uint32_t inverse_of_9 = 0x38e38e39; // Modulo 2^32.
    if (!HOLDS_LEVELS)
        return (Sums)output;
    if (tile == 2)
        return (Sums)(((Ints)output >> 2) + start);
    return (Sums)((Ints)((Unsigneds)output * inverse_of_9 + ((Unsigneds)start << 6)) >> 6);
}

// A chunk's tiles, and the scratch that holds them as [point][tile][channel].
typedef struct {
    int first, count;
    struct {
        int top, left;
    } corners[WINOGRAD_MAX_CHUNK];
    char *inputs, *products;
    ptrdiff_t input_row, input_point, product_point;
} Tiles;

// The first output of a tile, along one axis.
INLINE int tile_start(int index, int dilation, const int tile) {
    return dilation == 1 ? index * tile : index / dilation * dilation * tile + index % dilation;
}

INLINE void locate_tiles(const ConvJob *job, int first, Tiles *tiles, const int tile) {
    const int *dilation = job->window.dilation, per_row = tiles_along(job->out.width, tile, dilation[1]);
    tiles->first = first;
    tiles->count = MIN(job->chunk, job->count - first);
    for (int t = 0; t < tiles->count; t++) {
        tiles->corners[t].top = tile_start((first + t) / per_row, dilation[0], tile);
        tiles->corners[t].left = tile_start((first + t) % per_row, dilation[1], tile);
    }
}

INLINE void gather_tiles(const ConvJob *job, const Tiles *tiles, const int tile) {
    const int side = tile + 2, down = job->window.dilation[0], across = job->window.dilation[1];
    const int last_row = job->out.height - 1 + 2 * down, last_column = job->out.width - 1 + 2 * across;
    const Map *in = &job->in;
    const ptrdiff_t point_stride = tiles->input_point;
    for (int t = 0; t < tiles->count; t++) {
        const int top = tiles->corners[t].top, left = tiles->corners[t].left;
        // A tile that overhangs repeats the last row or column. Only outputs that are dropped depend on it.
        const char *rows[MAX_SIDE];
        ptrdiff_t columns[MAX_SIDE];
        UNROLL for (int i = 0; i < side; i++) {
            rows[i] = map_cell(in, MIN(top + i * down, last_row) - job->window.pad_before[0], 0);
            columns[i] = (ptrdiff_t)(MIN(left + i * across, last_column) - job->window.pad_before[1]) *
                         in->cell_stride;
        }
        for (ptrdiff_t c = 0, channels = in->channels; c < channels; c += (ptrdiff_t)INPUT_LANES) {
            Inputs d[MAX_SIDE * MAX_SIDE];
            UNROLL for (int y = 0; y < side; y++) {
                const char *row = rows[y] + c * ELEMENT_BYTES;
                UNROLL for (int x = 0; x < side; x++) d[y * side + x] = inputs_load(row + columns[x]);
                transform_inputs(d + (ptrdiff_t)y * side, 1, tile);
            }
            char *to = tiles->inputs + t * tiles->input_row + c * POINT_BYTES;
            UNROLL for (int x = 0; x < side; x++) {
                transform_inputs(d + x, side, tile);
                UNROLL for (int y = 0; y < side; y++) {
                    inputs_store(to, d[y * side + x]);
                    to += point_stride;
                    // Keeps GCC from holding an address for every point, most of them on the stack.
                    __asm__("" : "+r"(to));
                }
            }
        }
    }
}

// Points go column by column, in the scratch and in the packed weights.
INLINE void restore_tile(const char *products, ptrdiff_t point_stride, Ints start, Sums *sums, int stride,
                         const int tile) {
    const int side = tile + 2;
    Outputs m[MAX_SIDE * MAX_SIDE];
    UNROLL for (int x = 0; x < side; x++) {
        UNROLL for (int y = 0; y < side; y++) {
            m[y * side + x] = (Outputs)ints_load(products);
            products += point_stride;
            __asm__("" : "+r"(products));
        }
        transform_outputs(m + x, side, tile);
    }
    UNROLL for (int y = 0; y < tile; y++) {
        transform_outputs(m + (ptrdiff_t)y * side, 1, tile);
        UNROLL for (int x = 0; x < tile; x++, sums += stride) *sums =
            output_to_sum(m[y * side + x], start, tile);
    }
}

// Lists a tile's cells, and closes the gaps that those outside the map leave among its sums.
INLINE void place_tile(const ConvJob *job, int top, int left, int vectors, Cells *cells, Sums *sums,
                       const int tile) {
    const int first = cells->count, down = job->window.dilation[0], across = job->window.dilation[1];
    int width = tile;
    while (left + (width - 1) * across >= job->out.width)
        width--;
    for (int y = 0, row = top; y < tile && row < job->out.height; y++, row += down) {
        UNROLL for (int x = 0; x < tile; x++) {
            const int column = left + x * across;
            cells->out[cells->count + x] = row * job->out.row_stride + column * job->out.cell_stride;
            cells->residual[cells->count + x] =
                row * job->residual.row_stride + column * job->residual.cell_stride;
        }
        if (width < tile)
            memmove(sums + (ptrdiff_t)cells->count * vectors, sums + (ptrdiff_t)(first + y * tile) * vectors,
                    (size_t)width * (size_t)vectors * sizeof *sums);
        cells->count += width;
    }
}

INLINE void scatter_tiles(const ConvJob *job, const Tiles *tiles, const Block *block, const int tile) {
    const int vectors = block->vectors;
    Sums sums[CONV_CHUNK_VECTORS];
    Cells cells;
    cells.count = 0;
    for (int t = 0; t < tiles->count; t++) {
        for (int v = 0; v < vectors; v++)
            restore_tile(tiles->products + (ptrdiff_t)(t * vectors + v) * VECTOR_BYTES, tiles->product_point,
                         ints_load(job->filter->start + block->first_channel + (ptrdiff_t)v * LANES),
                         &sums[cells.count * vectors + v], vectors, tile);
        place_tile(job, tiles->corners[t].top, tiles->corners[t].left, vectors, &cells, sums, tile);
        if (t + 1 == tiles->count || (cells.count + tile * tile) * vectors > CONV_CHUNK_VECTORS) {
            VARIANT(finish)(job, block, &cells, sums);
            cells.count = 0;
        }
    }
}

INLINE void winograd(const ConvJob *job, int begin, int end, char *scratch, const int tile) {
    const Filter *filter = job->filter;
    const int points = (tile + 2) * (tile + 2);
    Tiles tiles = {.first = -1, .inputs = scratch};
    tiles.input_row = (ptrdiff_t)winograd_row_bytes(filter);
    tiles.input_point = (ptrdiff_t)winograd_point_bytes(job->chunk, (size_t)tiles.input_row);
    tiles.product_point =
        (ptrdiff_t)winograd_point_bytes(job->chunk, (size_t)filter->blocks[0].vectors * VECTOR_BYTES);
    tiles.products = scratch + points * tiles.input_point;
    int32_t tile_offsets[WINOGRAD_MAX_CHUNK];
    for (int t = 0; t < job->chunk; t++)
        tile_offsets[t] = (int32_t)(t * tiles.input_row);

    for (int unit = begin; unit < end; unit++) {
        int chunk;
        const Block *block = unit_block(job, unit, &chunk);
        if (tiles.first != chunk * job->chunk) {
            locate_tiles(job, chunk * job->chunk, &tiles, tile);
            gather_tiles(job, &tiles, tile);
        }
        const ptrdiff_t point_weights = (ptrdiff_t)filter->words * block->vectors * VECTOR_BYTES;
        for (int point = 0; point < points; point++) {
            const Product product = {.in = tiles.inputs + point * tiles.input_point,
                                     .cell_offsets = tile_offsets,
                                     .word_offsets = job->word_offsets,
                                     .cells = tiles.count,
                                     .words = filter->words,
                                     .vectors = block->vectors,
                                     .weights = block->weights + point * point_weights,
                                     .sums = (Sums *)(tiles.products + point * tiles.product_point)};
            VARIANT(multiply_points)(&product);
        }
        scatter_tiles(job, &tiles, block, tile);
    }
}

#endif

#ifdef HAS_WINOGRAD2
void VARIANT(winograd2)(const void *job, int begin, int end, void *scratch) {
    winograd(job, begin, end, scratch, 2);
}
#endif

#ifdef HAS_WINOGRAD4
void VARIANT(winograd4)(const void *job, int begin, int end, void *scratch) {
    winograd(job, begin, end, scratch, 4);
}
#endif
