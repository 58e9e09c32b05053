#include "engine/runtime/schedule.h"

#include "base/numbers.h"
#include "engine/runtime/filter.h"

// What of a second-level cache the weights may count on, beside the maps.
#define CACHED_WEIGHT_BYTES ((size_t)400 << 10)

static int tile_count(Method method, const Window *window, int height, int width) {
    const int side = MAX(1, method_tile_side(method));
    return tiles_along(height, side, window->dilation[0]) * tiles_along(width, side, window->dilation[1]);
}

// In the time of one vector product. The costs of a transform and of fetching weights are fitted to the
// layers of YOLO, ResNet and VGG on AVX2 and AVX-512.
static double estimate(const Layer *layer, const KernelSet *kernels, Method method, int height, int width) {
    const int side = method_tile_side(method);
    const double points = side ? (side + 2) * (side + 2) : layer_taps(layer);
    const int outputs = DIVIDE_UP(layer->outputs, kernels->lanes);
    const int inputs = DIVIDE_UP(layer->inputs, kernels->lanes);
    const double weights = points * outputs * filter_tap_words(layer, kernels->element, method);
    const double transforms = side ? points * 4 * (inputs + outputs) : 0;
    return tile_count(method, &layer->window, height, width) * (weights + transforms) +
           weights * kernels->lanes / 2;
}

Method schedule_method(const Layer *layer, const KernelSet *kernels, int height, int width, bool is_lazy) {
    if (layer->groups > 1 && layer->inputs == 1 && layer->outputs == layer->groups)
        return METHOD_DEPTHWISE;
    if (is_lazy || !filter_suits_winograd(layer))
        return METHOD_DIRECT;
    Method best = METHOD_DIRECT;
    for (Method method = METHOD_WINOGRAD2; method <= METHOD_WINOGRAD4; method++)
        if (kernels->conv[method] &&
            estimate(layer, kernels, method, height, width) < estimate(layer, kernels, best, height, width))
            best = method;
    return best;
}

// A chunk's transformed tiles should stay in cache, but each chunk reads all the weights again.
static int largest_winograd_chunk(const Filter *filter, int rows) {
    const int wanted = (int)MIN(filter->bytes >> 16, WINOGRAD_MAX_CHUNK);
    return MAX(wanted / rows, 2) * rows;
}

int schedule_conv(ConvJob *job, const KernelSet *kernels, int threads) {
    const Filter *filter = job->filter;
    const bool has_tiles = method_tile_side(filter->method);
    const int vectors = filter->blocks[0].vectors, rows = kernels->tile_rows[vectors];
    if (!job->cells)
        job->count = tile_count(filter->method, &job->window, job->out.height, job->out.width);
    const int largest =
        has_tiles ? largest_winograd_chunk(filter, rows) : CONV_CHUNK_VECTORS / vectors / rows * rows;
    const bool has_large_weights = filter->bytes > CACHED_WEIGHT_BYTES && filter->block_count > 1;
    int chunks = DIVIDE_UP(job->count, largest);
    // Threads share out the chunks evenly, unless they can spare each other weights by sharing out blocks.
    if (!has_large_weights || filter->block_count % threads)
        chunks = ROUND_UP(chunks, threads);
    job->chunk = DIVIDE_UP(job->count, chunks);
    if (chunks > 2 * threads)
        job->chunk = ROUND_UP(job->chunk, rows);
    job->is_block_major = has_large_weights && !has_tiles;
    return DIVIDE_UP(job->count, job->chunk) * filter->block_count;
}

size_t schedule_scratch_bytes(const ConvJob *job, const KernelSet *kernels) {
    if (!method_tile_side(job->filter->method))
        return 0;
    // More threads never make a chunk larger than this.
    ConvJob alone = *job;
    schedule_conv(&alone, kernels, 1);
    const int chunk = ROUND_UP(alone.chunk, kernels->tile_rows[job->filter->blocks[0].vectors]);
    return winograd_scratch_bytes(kernels, job->filter, chunk);
}
