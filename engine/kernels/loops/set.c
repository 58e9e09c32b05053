#include "engine/kernels/loops/loops.h"

const KernelSet VARIANT(set) = {
    .element = ELEMENT,
    .lanes = LANES,
    .max_vectors = MAX_VECTORS,
    .tile_rows = {0, TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4), TILE_ROWS(5)},
    .conv[METHOD_DIRECT] = VARIANT(conv),
    .conv[METHOD_DEPTHWISE] = VARIANT(conv),
#ifdef HAS_WINOGRAD2
    .conv[METHOD_WINOGRAD2] = VARIANT(winograd2),
#endif
#ifdef HAS_WINOGRAD4
    .conv[METHOD_WINOGRAD4] = VARIANT(winograd4),
#endif
    .pad = VARIANT(pad),
    .blend = VARIANT(blend),
    .max_pool = VARIANT(max_pool),
    .mean_pool = VARIANT(mean_pool),
    .nearest = VARIANT(nearest),
    .bilinear = VARIANT(bilinear),
    .shuffle = VARIANT(shuffle),
    .pixels = VARIANT(pixels),
#ifdef KERNEL_ELEMENT_bf16
    .multiply_matrices = VARIANT(multiply_matrices),
#endif
    .mark_cells = VARIANT(mark_cells),
    .spin = VARIANT(spin),
};
