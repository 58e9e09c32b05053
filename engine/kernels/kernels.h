// Kernels over channels-last maps. Each loop nest in loops/ is compiled once for every pair of an
// instruction set and an element, and the pairs that this CPU can run make up its tier.
#ifndef OFFRAMP_ENGINE_KERNELS_KERNELS_H
#define OFFRAMP_ENGINE_KERNELS_KERNELS_H

#include "engine/kernels/rows.h"
#include "engine/kernels/window.h"
#include "engine/offramp.h"

// How a map holds one number. The last three all hold a level from 0 to 255, in the form that the
// instruction set multiplies fastest and without saturating, so they give the same results.
typedef enum {
    ELEMENT_F32,
    ELEMENT_BF16,
    ELEMENT_U8,
    ELEMENT_S8, // The level less 128.
    ELEMENT_I16,
} Element;

static inline int element_size(Element element) {
    return element == ELEMENT_F32 ? 4 : element == ELEMENT_BF16 || element == ELEMENT_I16 ? 2 : 1;
}

static inline bool element_is_level(Element element) {
    return element >= ELEMENT_U8;
}

// Kernels read whole vectors, so maps have this many readable bytes on each side, and per-channel
// arrays after them.
enum { KERNEL_SLACK_BYTES = 64, KERNEL_SLACK_FLOATS = KERNEL_SLACK_BYTES / 4 };

// For each channel, number = (level - zero) * step.
typedef struct {
    const float *step, *inverse_step, *zero;
} Levels;

typedef struct {
    char *data; // Channel 0 of cell (0, 0). A border around it may belong to the map too.
    int height, width, channels;
    int32_t row_stride, cell_stride; // In bytes.
    Element element;
    Levels levels;
} Map;

static inline char *map_cell(const Map *map, int y, int x) {
    return map->data + (ptrdiff_t)y * map->row_stride + (ptrdiff_t)x * map->cell_stride;
}

typedef enum {
    METHOD_DIRECT,
    METHOD_DEPTHWISE,
    METHOD_WINOGRAD2, // F(2x2, 3x3)
    METHOD_WINOGRAD4, // F(4x4, 3x3)
    METHOD_COUNT,
} Method;

// The side of the square of outputs that a Winograd tile gives. It reads a square that is 2 larger.
static inline int method_tile_side(Method method) {
    return method == METHOD_WINOGRAD4 ? 4 : method == METHOD_WINOGRAD2 ? 2 : 0;
}

// On levels, F(4x4) works modulo 2^32 with a factor of 64, so it is exact for sums that stay under this.
// Above the number of inputs, keeping them there would cost the weights their precision.
enum { WINOGRAD_SUM_LIMIT = 1 << 25, WINOGRAD_MAX_INPUTS = 1024 };

// What a method multiplies, given what the maps hold.
static inline Element method_element(Method method, Element element) {
    return method_tile_side(method) && element_is_level(element) ? ELEMENT_I16 : element;
}

// The tiles along an axis. Under a dilation, that many tiles interleave over each stretch of outputs.
static inline int tiles_along(int outputs, int side, int dilation) {
    const int rest = outputs % (side * dilation);
    return outputs / (side * dilation) * dilation + (rest < dilation ? rest : dilation);
}

// A run of output channels whose sums fit in registers.
typedef struct {
    int first_channel, channels, vectors;
    int32_t input_offset; // Bytes from a cell to the first channel that the block reads.
    const char *weights;  // [Winograd point,] word, vector, lane.
} Block;

// A layer's packed weights. A word is 32 bits: as many elements as one lane multiplies at once.
typedef struct {
    Method method;
    const Block *blocks;
    int block_count, words;
    size_t bytes;
    // number = (start + sum of products) * scale + bias. Only levels use `start` and `scale`.
    const int32_t *start;
    const float *scale, *bias;
} Filter;

// Work is cut into units, a chunk of cells (or of Winograd tiles) by a block, for threads to share.
typedef struct {
    Map in, out;  // `in` has a border that holds its padding. `out` may be F32 whatever `in` is.
    Map residual; // Added after the activation, unless its data is NULL.
    Window window;
    const Filter *filter;
    const int32_t *word_offsets; // Bytes from a window's corner to each word.
    const char *padding;         // One cell of zeros, in the input's element.
    Activation activation;
    bool rectifies_sum;
    const int32_t *cells; // NULL for all, or the y * width + x of those to compute.
    int count, chunk;     // Cells or tiles in all, and in a chunk.
    bool is_block_major;  // Units that follow each other share their block, not their chunk.
} ConvJob;

enum { CONV_CHUNK_VECTORS = 240, WINOGRAD_MAX_CHUNK = 144 };

// out = activation((a * scale + shift) op b). The output and `a` may be F32 whatever the kernel's element.
typedef struct {
    Map a, b, out;              // b.data is NULL for none. Strides of 0 repeat a map.
    const float *scale, *shift; // NULL for none.
    bool multiplies;            // Else `b` is added.
    Activation activation;
} BlendJob;

typedef struct {
    Map in, out; // The output of a mean may be F32.
    Window window;
    bool counts_padding;
} PoolJob;

// An output row or column is `low`, mixed with the share `weight` of `high`.
typedef struct {
    int low, high;
    float weight;
} Sample;

typedef struct {
    Map in, out;
    const Sample *rows, *columns;
} ResampleJob;

// Output channel c is input channel (c % groups) * (channels / groups) + c / groups.
typedef struct {
    Map in, out;
    int groups;
} ShuffleJob;

// Four bytes a pixel to four elements: pixel * scale + shift, or the pixel itself as a level.
typedef struct {
    Map in, out;
    bool swaps_red_and_blue;
    float scale[4], shift[4];
} PixelJob;

// Does units, or output rows, `begin` to `end` - 1 of a job.
typedef void Kernel(const void *job, int begin, int end, void *scratch);

typedef struct {
    Element element;
    int lanes, max_vectors;
    int tile_rows[6];                // The cells whose sums fit in registers, by the block's vectors.
    Kernel *conv[METHOD_COUNT];      // NULL for a Winograd form that does not suit the element.
    void (*pad)(const ConvJob *job); // Fills the border of the job's input.
    Kernel *blend, *max_pool, *mean_pool, *nearest, *bilinear, *shuffle, *pixels;
    MatrixProduct *multiply_matrices; // NULL where the tier's fp32 product is used.
    // See runner_mark_cells. F32 only.
    int (*mark_cells)(const Map *map, float threshold, uint8_t *cells);
    // Runs the innermost loop on operands in the nearest cache, and gives the MACs done.
    int64_t (*spin)(void);
} KernelSet;

// Bytes of scratch that each thread needs for a Winograd job: transformed inputs, then their products.
static inline size_t winograd_point_bytes(int chunk, size_t row_bytes) {
    // The odd line keeps the points from all falling into the same cache sets.
    return ((size_t)chunk * row_bytes + 127) / 128 * 128 + 64;
}

static inline size_t winograd_row_bytes(const Filter *filter) {
    return ((size_t)filter->words * 4 + 63) / 64 * 64;
}

static inline size_t winograd_scratch_bytes(const KernelSet *kernels, const Filter *filter, int chunk) {
    const size_t side = (size_t)method_tile_side(filter->method) + 2;
    const size_t sums_bytes = (size_t)filter->blocks[0].vectors * (size_t)kernels->lanes * 4;
    return side * side *
           (winograd_point_bytes(chunk, winograd_row_bytes(filter)) +
            winograd_point_bytes(chunk, sums_bytes));
}

typedef struct {
    const char *name;
    const RowKernels *rows;
    const KernelSet *sets[OFFRAMP_PRECISION_COUNT]; // NULL where the CPU has no such arithmetic.
} Tier;

// The best tier that this CPU runs, or the one that OFFRAMP_ISA names.
OfframpStatus tier_select(const Tier **tier);

// Every tier that this CPU runs, from the portable one up.
int tier_list(const Tier **tiers);

#endif
