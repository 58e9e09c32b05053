// What the loop files of one variant give each other.
#ifndef OFFRAMP_ENGINE_KERNELS_LOOPS_LOOPS_H
#define OFFRAMP_ENGINE_KERNELS_LOOPS_LOOPS_H

#include "engine/kernels/loops/element.h"

// sums[cell][vector] = start + the sum over words of in[cell_offsets[cell] + word_offsets[word]] * weights
typedef struct {
    const char *in;
    const int32_t *cell_offsets, *word_offsets;
    int cells, words, vectors;
    const char *weights;
    const int32_t *start; // NULL for zeros.
    Sums *sums;
} Product;

// A word of the input is shared by all output channels.
void VARIANT(multiply_dense)(const Product *product);
// Each output channel has its own input channel, and a word is one tap.
void VARIANT(multiply_depthwise)(const Product *product);
// Dense, on Winograd's points, where levels take 16 bits.
void VARIANT(multiply_points)(const Product *product);
MatrixProduct VARIANT(multiply_matrices);
int64_t VARIANT(spin)(void);

// Bytes from the start of the output and of the residual to each of `count` cells.
typedef struct {
    int count;
    int32_t out[CONV_CHUNK_VECTORS], residual[CONV_CHUNK_VECTORS];
} Cells;

// Takes sums[cell][vector] through scale, bias, activation and residual into the output.
void VARIANT(finish)(const ConvJob *job, const Block *block, const Cells *cells, const Sums *sums);

// The chunk and block of one of a job's units.
INLINE const Block *unit_block(const ConvJob *job, int unit, int *chunk) {
    const int blocks = job->filter->block_count, chunks = DIVIDE_UP(job->count, job->chunk);
    *chunk = job->is_block_major ? unit % chunks : unit / blocks;
    return &job->filter->blocks[job->is_block_major ? unit / chunks : unit % blocks];
}

Kernel VARIANT(conv), VARIANT(winograd2), VARIANT(winograd4), VARIANT(blend), VARIANT(max_pool),
    VARIANT(mean_pool), VARIANT(nearest), VARIANT(bilinear), VARIANT(shuffle), VARIANT(pixels);
void VARIANT(pad)(const ConvJob *job);
int VARIANT(mark_cells)(const Map *map, float threshold, uint8_t *cells);

// F(4x4) has factors up to 100, too many for bf16. Points of levels multiply half as fast as bytes, which
// only F(4x4) makes up for, and a quarter as fast on NEON.
#if defined(KERNEL_ELEMENT_f32) || defined(KERNEL_ELEMENT_i16) || defined(KERNEL_ELEMENT_bf16)
#define HAS_WINOGRAD2
#endif
#if defined(KERNEL_ELEMENT_f32) || defined(KERNEL_ELEMENT_i16) || defined(KERNEL_ELEMENT_u8)
#define HAS_WINOGRAD4
#endif

#endif
