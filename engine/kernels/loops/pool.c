#include "engine/kernels/loops/loops.h"

// The taps of one output's window that fall inside the map, along one axis.
typedef struct {
    int first, count; // The first one's index in the map.
    int padded_count; // With those in the padding.
} Reach;

INLINE Reach reach_of(const Window *window, int axis, int index, int length) {
    const int dilation = window->dilation[axis], size = window->size[axis];
    const int start = index * window->stride[axis] - window->pad_before[axis];
    if (start >= 0 && start + window_span(window, axis) <= length)
        return (Reach){start, size, size};
    const int skipped = DIVIDE_UP(MAX(0, -start), dilation),
              end = MIN(size, DIVIDE_UP(length - start, dilation));
    return (Reach){start + skipped * dilation, MAX(0, end - skipped),
                   MIN(size, DIVIDE_UP(length + window->pad_after[axis] - start, dilation))};
}

#define WIDTH (VECTOR_BYTES / ELEMENT_BYTES)
typedef Stored Elements __attribute__((vector_size(VECTOR_BYTES)));

// Negative bf16 falls as its bits rise. This mends the order, and is its own inverse.
INLINE Elements ordered(Elements value) {
#ifdef KERNEL_ELEMENT_bf16
    value ^= (value >> 15) & INT16_MAX;
#endif
    return value;
}

INLINE Elements larger(Elements a, Elements b) {
#ifdef KERNEL_ELEMENT_f32
    return floats_max(a, b);
#else
    Elements result;
    for (int i = 0; i < WIDTH; i++)
        result[i] = MAX(a[i], b[i]);
    return result;
#endif
}

void VARIANT(max_pool)(const void *pool_job, int begin, int end, void *scratch) {
    (void)scratch;
    const PoolJob job = *(const PoolJob *)pool_job;
    const ptrdiff_t down = (ptrdiff_t)job.window.dilation[0] * job.in.row_stride;
    const ptrdiff_t across = (ptrdiff_t)job.window.dilation[1] * job.in.cell_stride;
    const int bytes = job.out.channels * ELEMENT_BYTES;
    for (int y = begin; y < end; y++) {
        const Reach rows = reach_of(&job.window, 0, y, job.in.height);
        for (int x = 0; x < job.out.width; x++) {
            const Reach columns = reach_of(&job.window, 1, x, job.in.width);
            // A window that is all padding has no maximum. It takes the nearest cell's.
            const char *corner =
                map_cell(&job.in, MIN(rows.first, job.in.height - 1), MIN(columns.first, job.in.width - 1));
            for (int at = 0; at < bytes; at += VECTOR_BYTES) {
                Elements best = ordered((Elements)ints_load(corner + at));
                for (int i = 0; i < rows.count; i++) {
                    const char *row = corner + at + i * down;
                    Elements row_best = ordered((Elements)ints_load(row));
                    for (int j = 1; j < columns.count; j++)
                        row_best = larger(row_best, ordered((Elements)ints_load(row + j * across)));
                    best = larger(best, row_best);
                }
                ints_store_up_to(map_cell(&job.out, y, x) + at, (Ints)ordered(best), bytes - at);
            }
        }
    }
}

void VARIANT(mean_pool)(const void *pool_job, int begin, int end, void *scratch) {
    (void)scratch;
    const PoolJob job = *(const PoolJob *)pool_job;
    for (int y = begin; y < end; y++) {
        const Reach rows = reach_of(&job.window, 0, y, job.in.height);
        for (int x = 0; x < job.out.width; x++) {
            const Reach columns = reach_of(&job.window, 1, x, job.in.width);
            const int count =
                job.counts_padding ? rows.padded_count * columns.padded_count : rows.count * columns.count;
            for (int c = 0; c < job.out.channels; c += LANES) {
                const Scale scale = scale_for_loading(&job.in, c);
                Floats sum = {0};
                for (int i = 0; i < rows.count; i++) {
                    Floats row_sum = {0};
                    for (int j = 0; j < columns.count; j++)
                        row_sum += numbers_load(map_cell(&job.in, rows.first + i * job.window.dilation[0],
                                                         columns.first + j * job.window.dilation[1]),
                                                c, scale, false);
                    sum += row_sum;
                }
                numbers_store(map_cell(&job.out, y, x), c, job.out.channels - c, sum / (float)MAX(count, 1),
                              scale_for_storing(&job.out, c), job.out.element != ELEMENT);
            }
        }
    }
}
