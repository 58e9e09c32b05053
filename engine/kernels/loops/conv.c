// Direct convolution. The padding is in the input's border, so a window is a corner plus fixed offsets.
#include "engine/kernels/loops/loops.h"

typedef struct {
    Cells cells;
    int32_t corners[CONV_CHUNK_VECTORS];
} Chunk;

// Adds `count` cells that follow each other in a row.
INLINE void add_run(const ConvJob *job, int y, int x, int count, Chunk *chunk) {
    const Window *window = &job->window;
    const int32_t in_step = window->stride[1] * job->in.cell_stride;
    const int32_t in = (y * window->stride[0] - window->pad_before[0]) * job->in.row_stride -
                       window->pad_before[1] * job->in.cell_stride + x * in_step;
    const int32_t out_step = job->out.cell_stride, out = y * job->out.row_stride + x * out_step;
    const int32_t residual_step = job->residual.cell_stride;
    const int32_t residual = y * job->residual.row_stride + x * residual_step;
    const int first = chunk->cells.count;
    for (int i = 0; i < count; i++) {
        chunk->corners[first + i] = in + i * in_step;
        chunk->cells.out[first + i] = out + i * out_step;
        chunk->cells.residual[first + i] = residual + i * residual_step;
    }
    chunk->cells.count += count;
}

static void locate_chunk(const ConvJob *job, int index, Chunk *chunk) {
    const int first = index * job->chunk, count = MIN(job->chunk, job->count - first), width = job->out.width;
    chunk->cells.count = 0;
    if (job->cells) {
        for (int i = first; i < first + count; i++)
            add_run(job, job->cells[i] / width, job->cells[i] % width, 1, chunk);
        return;
    }
    for (int y = first / width, x = first % width; chunk->cells.count < count; y++, x = 0)
        add_run(job, y, x, MIN(width - x, count - chunk->cells.count), chunk);
}

INLINE void fill_cells(const ConvJob *job, int top, int bottom, int left, int right) {
    const Map in = job->in;
    const int bytes = in.channels * ELEMENT_BYTES;
    for (int at = 0; at < bytes; at += VECTOR_BYTES) {
        const Ints zeros = ints_load(job->padding + at);
        for (int y = top; y < bottom; y++)
            for (int x = left; x < right; x++)
                ints_store_up_to(map_cell(&in, y, x) + at, zeros, bytes - at);
    }
}

void VARIANT(pad)(const ConvJob *job) {
    const int height = job->in.height, width = job->in.width;
    const int left = -job->window.pad_before[1], right = width + job->window.pad_after[1];
    fill_cells(job, -job->window.pad_before[0], 0, left, right);
    fill_cells(job, 0, height, left, 0);
    fill_cells(job, 0, height, width, right);
    fill_cells(job, height, height + job->window.pad_after[0], left, right);
}

void VARIANT(conv)(const void *conv_job, int begin, int end, void *scratch) {
    (void)scratch;
    const ConvJob *job = conv_job;
    const Filter *filter = job->filter;
    Chunk chunk;
    Sums sums[CONV_CHUNK_VECTORS];
    for (int unit = begin, located = -1; unit < end; unit++) {
        int index;
        const Block *block = unit_block(job, unit, &index);
        if (unit == begin || index != located)
            locate_chunk(job, located = index, &chunk);
        const Product product = {.in = job->in.data + block->input_offset,
                                 .cell_offsets = chunk.corners,
                                 .word_offsets = job->word_offsets,
                                 .cells = chunk.cells.count,
                                 .words = filter->words,
                                 .vectors = block->vectors,
                                 .weights = block->weights,
                                 .start = filter->start + block->first_channel,
                                 .sums = sums};
        if (filter->method == METHOD_DEPTHWISE)
            VARIANT(multiply_depthwise)(&product);
        else
            VARIANT(multiply_dense)(&product);
        VARIANT(finish)(job, block, &chunk.cells, sums);
    }
}
