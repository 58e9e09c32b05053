#include "engine/runtime/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"

typedef struct Shelf {
    Pages pages;
    size_t used;
    struct Shelf *previous;
} Shelf;

// Pages that are never touched cost nothing, so a shelf can be generous.
#define SHELF_BYTES ((size_t)32 << 20)

static OfframpStatus store_take(FilterStore *store, size_t bytes, char **memory) {
    if (!store->shelf || store->shelf->used + bytes > store->shelf->pages.bytes) {
        Shelf *shelf = REGION_NEW(&store->region, Shelf, 1);
        if (!shelf)
            return FAIL_NO_MEMORY();
        TRY(pages_reserve(&shelf->pages, MAX(bytes, SHELF_BYTES)));
        shelf->previous = store->shelf;
        store->shelf = shelf;
    }
    *memory = (char *)store->shelf->pages.memory + store->shelf->used;
    store->shelf->used += ROUND_UP(bytes, 64);
    return OFFRAMP_OK;
}

void filter_store_free(FilterStore *store) {
    for (Shelf *shelf = store->shelf; shelf; shelf = shelf->previous)
        pages_free(&shelf->pages);
    region_free(&store->region);
    *store = (FilterStore){0};
}

static int word_elements(Element element) {
    return 4 / element_size(element);
}

bool filter_suits_winograd(const Layer *layer) {
    for (int axis = 0; axis < 2; axis++)
        if (layer->window.size[axis] != 3 || layer->window.stride[axis] != 1)
            return false;
    return layer->groups == 1 && layer->inputs <= WINOGRAD_MAX_INPUTS;
}

int filter_tap_words(const Layer *layer, Element element, Method method) {
    return method == METHOD_DEPTHWISE
               ? 1
               : DIVIDE_UP(layer->inputs, word_elements(method_element(method, element)));
}

// The last word overlaps the one before it, with zero weights there, rather than read a neighbour's
// channels: those could be NaN.
static int word_first_channel(const Layer *layer, Element element, int word) {
    return MIN(word * word_elements(element), MAX(0, layer->inputs - word_elements(element)));
}

void filter_word_offsets(const Layer *layer, const Filter *filter, const Map *in, int32_t *offsets) {
    const Window *window = &layer->window;
    const Element element = method_element(filter->method, in->element);
    const int tap_words = filter_tap_words(layer, element, filter->method);
    for (int tap = 0; tap < filter->words / tap_words; tap++) {
        const int32_t cell = tap / window->size[1] * window->dilation[0] * in->row_stride +
                             tap % window->size[1] * window->dilation[1] * in->cell_stride;
        for (int word = 0; word < tap_words; word++)
            *offsets++ = cell + word_first_channel(layer, element, word) * element_size(element);
    }
}

typedef struct {
    const Layer *layer;
    const KernelSet *kernels;
    const Quantization *input;
    Method method;
    int points; // A direct filter's taps, or a Winograd filter's points.
    float *row, *transformed;
    int32_t *start;
    float *scale, *bias;
} Packer;

// The least scale at which no input can take the row's sum past WINOGRAD_SUM_LIMIT. Every method keeps to it,
// so that all give the same bits. Few rows need more than 8 bits do anyway.
static float least_scale_for_winograd(const Packer *packer, const Quantization *in) {
    const Layer *layer = packer->layer;
    float highest = 0, lowest = 0;
    for (ptrdiff_t c = 0; c < layer->inputs; c++) {
        float sum = 0, sizes = 0;
        for (int tap = 0; tap < 9; tap++) {
            sum += packer->row[c * 9 + tap];
            sizes += fabsf(packer->row[c * 9 + tap]);
        }
        const float middle = sum * (127.5F - in->zero[c]);
        highest += middle + 127.5F * sizes;
        lowest += middle - 127.5F * sizes;
    }
    // Rounding moves a weight by at most 1.
    return MAX(highest, -lowest) / (float)(WINOGRAD_SUM_LIMIT - 256 * layer_row_length(layer));
}

// Makes the row whole numbers from -127 to 127 that multiply levels.
static void quantize_row(Packer *packer, int output) {
    const Layer *layer = packer->layer;
    const int taps = layer_taps(layer);
    const Quantization in =
        quantization_from(*packer->input, output / (layer->outputs / layer->groups) * layer->inputs);
    float largest = 0;
    for (int c = 0; c < layer->inputs; c++) {
        for (float *weight = packer->row + (ptrdiff_t)c * taps, *end = weight + taps; weight < end;
             weight++) {
            *weight = isfinite(*weight) ? *weight * in.step[c] : 0;
            largest = MAX(largest, fabsf(*weight));
        }
    }
    const float least = filter_suits_winograd(layer) ? least_scale_for_winograd(packer, &in) : 0;
    const float scale = MAX(MAX(largest / 127, least), 1e-30F), inverse = 1 / scale;
    const int stored_offset = packer->kernels->element == ELEMENT_S8 ? 128 : 0;
    int64_t start = 0;
    float drift = 0;
    for (int c = 0; c < layer->inputs; c++) {
        // A channel's neighbouring cells are alike, so each tap takes on the rounding of those before it.
        float sum = 0, owed = 0;
        for (float *weight = packer->row + (ptrdiff_t)c * taps, *end = weight + taps; weight < end;
             weight++) {
            const float exact = *weight * inverse, wanted = CLAMP(exact + 0.5F * owed, -127, 127);
            *weight = wanted + 0x1.8p23F - 0x1.8p23F;
            owed += exact - *weight;
            sum += *weight;
        }
        start -= (int64_t)sum * ((int64_t)in.zero[c] - stored_offset);
        drift += owed * in.mean[c] * in.inverse_step[c];
    }
    packer->start[output] = (int32_t)start;
    packer->scale[output] = scale;
    packer->bias[output] += drift * scale;
}

// One line of G g, times 2 or 24 to be whole. See transform_outputs for the last of six.
static void transform_line(const float *in, ptrdiff_t in_step, float *out, ptrdiff_t out_step, int tile) {
    const float first = in[0], middle = in[in_step], last = in[2 * in_step];
    const float ends = first + last, weighted = first + 4 * last;
    const float small[] = {2 * first, ends + middle, ends - middle, 2 * last};
    const float large[] = {
        6 * first, -4 * (ends + middle), -4 * (ends - middle), weighted + 2 * middle, weighted - 2 * middle,
        12 * last};
    for (int i = 0; i < tile + 2; i++)
        out[i * out_step] = tile == 2 ? small[i] : large[i];
}

// G g G' for each input channel, column by column. Levels keep the factor that makes it whole.
static void transform_row(Packer *packer) {
    const int tile = method_tile_side(packer->method), side = tile + 2;
    const float factor = element_is_level(packer->kernels->element) ? 1 : tile == 2 ? 1.0F / 4 : 1.0F / 576;
    for (ptrdiff_t c = 0; c < packer->layer->inputs; c++) {
        float half[3 * 6], *taps = packer->row + c * 9, *out = packer->transformed + c * packer->points;
        for (int i = 0; i < 9; i++)
            taps[i] *= factor;
        for (ptrdiff_t y = 0; y < 3; y++)
            transform_line(taps + y * 3, 1, half + y * side, 1, tile);
        for (ptrdiff_t x = 0; x < side; x++)
            transform_line(half + x, side, out + x * side, 1, tile);
    }
}

static uint32_t element_bits(Element element, float weight) {
    if (element_is_level(element))
        return (uint32_t)(int32_t)weight & (element == ELEMENT_I16 ? 0xffff : 0xff);
    // Training leaves weights so small that their products are subnormal, which many CPUs are slow at.
    if (fabsf(weight) < 1e-25F)
        return 0;
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return element == ELEMENT_F32 ? bits : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Writes one output channel's words, `stride` apart.
static void pack_output(Packer *packer, int output, uint32_t *words, ptrdiff_t stride) {
    const Layer *layer = packer->layer;
    const Element element = method_element(packer->method, packer->kernels->element);
    layer_read_row(layer, output, packer->row);
    packer->bias[output] = layer->bias[output];
    if (element_is_level(element))
        quantize_row(packer, output);
    const float *weights = packer->row;
    if (method_tile_side(packer->method)) {
        transform_row(packer);
        weights = packer->transformed;
    }
    const int tap_words = filter_tap_words(layer, element, packer->method), elements = word_elements(element);
    const int points = packer->points, bits = 32 / elements;
    for (int point = 0; point < points; point++) {
        for (int word = 0; word < tap_words; word++, words += stride) {
            const int first = word_first_channel(layer, element, word),
                      end = MIN(first + elements, layer->inputs);
            uint32_t packed = 0;
            for (int c = word * elements; c < end; c++)
                packed |= element_bits(element, weights[(ptrdiff_t)c * points + point])
                          << ((c - first) * bits);
            *words = packed;
        }
    }
}

// As wide as the registers allow, but with no narrow block left over.
static int block_vectors(const KernelSet *kernels, int vectors) {
    const int usual = MIN(kernels->max_vectors, 4);
    if (vectors % usual && vectors % kernels->max_vectors == 0)
        return kernels->max_vectors;
    return DIVIDE_UP(vectors, DIVIDE_UP(vectors, usual));
}

static OfframpStatus pack_blocks(FilterStore *store, Packer *packer, Filter *filter) {
    const Layer *layer = packer->layer;
    const Element element = packer->kernels->element;
    const bool is_depthwise = packer->method == METHOD_DEPTHWISE;
    const int lanes = packer->kernels->lanes, groups = is_depthwise ? 1 : layer->groups;
    const int outputs = layer->outputs / groups, vectors = DIVIDE_UP(outputs, lanes);
    const int width = block_vectors(packer->kernels, vectors) * lanes;
    const int tap_words = filter_tap_words(layer, element, packer->method);
    const size_t vector_bytes = (size_t)packer->points * (size_t)tap_words * (size_t)lanes * 4;

    filter->words = method_tile_side(packer->method) ? tap_words : tap_words * packer->points;
    filter->block_count = groups * DIVIDE_UP(outputs, width);
    filter->bytes = (size_t)groups * (size_t)vectors * vector_bytes;
    Block *block = REGION_NEW(&store->region, Block, filter->block_count);
    if (!block)
        return FAIL_NO_MEMORY();
    filter->blocks = block;
    char *weights;
    TRY(store_take(store, filter->bytes, &weights));
    for (int group = 0; group < groups; group++) {
        for (int first = 0; first < outputs; first += width, block++) {
            const int channels = MIN(width, outputs - first);
            *block = (Block){.first_channel = group * outputs + first,
                             .channels = channels,
                             .vectors = DIVIDE_UP(channels, lanes),
                             .input_offset =
                                 (is_depthwise ? first : group * layer->inputs) * element_size(element),
                             .weights = weights};
            for (int i = 0; i < channels; i++)
                pack_output(packer, block->first_channel + i, (uint32_t *)weights + i,
                            (ptrdiff_t)block->vectors * lanes);
            weights += (size_t)block->vectors * vector_bytes;
        }
    }
    return OFFRAMP_OK;
}

OfframpStatus filter_pack(FilterStore *store, const Layer *layer, const KernelSet *kernels, Method method,
                          const Quantization *input, const Filter **filter) {
    const int side = method_tile_side(method) + 2, length = layer->outputs + KERNEL_SLACK_FLOATS;
    Packer packer = {.layer = layer,
                     .kernels = kernels,
                     .input = input,
                     .method = method,
                     .points = method_tile_side(method) ? side * side : layer_taps(layer),
                     .start = REGION_NEW(&store->region, int32_t, length),
                     .scale = REGION_NEW(&store->region, float, length),
                     .bias = REGION_NEW(&store->region, float, length)};
    Filter *made = REGION_NEW(&store->region, Filter, 1);
    if (!made || !packer.start || !packer.scale || !packer.bias)
        return FAIL_NO_MEMORY();
    packer.row = calloc((size_t)layer->inputs * (size_t)(layer_taps(layer) + packer.points), sizeof(float));
    if (!packer.row)
        return FAIL_NO_MEMORY();
    packer.transformed = packer.row + layer_row_length(layer);
    *made = (Filter){.method = method, .start = packer.start, .scale = packer.scale, .bias = packer.bias};
    const OfframpStatus status = pack_blocks(store, &packer, made);
    free(packer.row);
    if (status == OFFRAMP_OK)
        *filter = made;
    return status;
}
