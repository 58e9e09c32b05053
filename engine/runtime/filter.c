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

typedef float Four __attribute__((vector_size(16), may_alias));

// A row of weights is worked on as a plane for each tap, so that every loop runs along the input channels.
typedef struct {
    const Layer *layer;
    const KernelSet *kernels;
    const Quantization *input;
    Method method;
    int points;      // A direct filter's taps, or a Winograd filter's points.
    ptrdiff_t pitch; // From one plane to the next: a whole number of Fours.
    float *planes, *transformed;
    float *row, *owed, *sums; // Scratch.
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
            sum += packer->planes[tap * packer->pitch + c];
            sizes += fabsf(packer->planes[tap * packer->pitch + c]);
        }
        const float middle = sum * (127.5F - in->zero[c]);
        highest += middle + 127.5F * sizes;
        lowest += middle - 127.5F * sizes;
    }
    // Rounding moves a weight by at most 1.
    return MAX(highest, -lowest) / (float)(WINOGRAD_SUM_LIMIT - 256 * layer_row_length(layer));
}

static void read_planes(Packer *packer, int output) {
    const int taps = layer_taps(packer->layer), inputs = packer->layer->inputs;
    layer_read_row(packer->layer, output, taps == 1 ? packer->planes : packer->row);
    for (int tap = 0; taps > 1 && tap < taps; tap++)
        for (ptrdiff_t c = 0; c < inputs; c++)
            packer->planes[tap * packer->pitch + c] = packer->row[c * taps + tap];
}

// Returns the largest size. Sizes rise with their bits, and a maximum of integers may be taken in any order.
static float weigh_by_steps(float *restrict weights, const float *restrict steps, int count) {
    int32_t most = 0;
    for (int c = 0; c < count; c++) {
        const float weighed = weights[c] * steps[c];
        weights[c] = isfinite(weights[c]) ? weighed : 0;
        int32_t bits;
        memcpy(&bits, &weights[c], sizeof bits);
        most = MAX(most, bits & INT32_MAX);
    }
    float largest;
    memcpy(&largest, &most, sizeof largest);
    return largest;
}

// A channel's neighbouring cells are alike, so each tap takes on the rounding of those before it.
static void round_plane(float *restrict weights, float inverse, int count, float *restrict owed,
                        float *restrict sums) {
    for (int c = 0; c < count; c++) {
        const float exact = weights[c] * inverse, wanted = CLAMP(exact + 0.5F * owed[c], -127, 127);
        weights[c] = wanted + 0x1.8p23F - 0x1.8p23F;
        owed[c] += exact - weights[c];
        sums[c] += weights[c];
    }
}

// Makes the row whole numbers from -127 to 127 that multiply levels.
static void quantize_row(Packer *packer, int output) {
    const Layer *layer = packer->layer;
    const int taps = layer_taps(layer), inputs = layer->inputs;
    const Quantization in =
        quantization_from(*packer->input, output / (layer->outputs / layer->groups) * inputs);
    float largest = 0;
    for (int tap = 0; tap < taps; tap++)
        largest = fmaxf(largest, weigh_by_steps(packer->planes + tap * packer->pitch, in.step, inputs));
    const float least = filter_suits_winograd(layer) ? least_scale_for_winograd(packer, &in) : 0;
    const float scale = MAX(MAX(largest / 127, least), 1e-30F);
    memset(packer->owed, 0, (size_t)inputs * sizeof(float));
    memset(packer->sums, 0, (size_t)inputs * sizeof(float));
    for (int tap = 0; tap < taps; tap++)
        round_plane(packer->planes + tap * packer->pitch, 1 / scale, inputs, packer->owed, packer->sums);
    const int stored_offset = packer->kernels->element == ELEMENT_S8 ? 128 : 0;
    uint32_t start = 0; // It wraps, as the kernels' sums do.
    float drift = 0;
    for (int c = 0; c < inputs; c++) {
        start -= (uint32_t)(int32_t)packer->sums[c] * (uint32_t)((int32_t)in.zero[c] - stored_offset);
        drift += packer->owed[c] * in.mean[c] * in.inverse_step[c];
    }
    packer->start[output] = (int32_t)start;
    packer->scale[output] = scale;
    packer->bias[output] += drift * scale;
}

// One line of G g, times 2 or 24 to be whole. See transform_outputs for the last of six.
static void transform_line(const Four *in, ptrdiff_t in_step, Four *out, ptrdiff_t out_step, int tile) {
    const Four first = in[0], middle = in[in_step], last = in[2 * in_step];
    const Four ends = first + last, weighted = first + 4 * last;
    const Four small[] = {2 * first, ends + middle, ends - middle, 2 * last};
    const Four large[] = {
        6 * first, -4 * (ends + middle), -4 * (ends - middle), weighted + 2 * middle, weighted - 2 * middle,
        12 * last};
    for (int i = 0; i < tile + 2; i++)
        out[i * out_step] = tile == 2 ? small[i] : large[i];
}

// G g G' for each input channel, column by column. Levels keep the factor that makes it whole.
static void transform_row(Packer *packer) {
    const int tile = method_tile_side(packer->method), side = tile + 2;
    const float factor = element_is_level(packer->kernels->element) ? 1 : tile == 2 ? 1.0F / 4 : 1.0F / 576;
    const ptrdiff_t pitch = packer->pitch / 4;
    for (ptrdiff_t c = 0; c < pitch; c++) {
        Four taps[9], half[3 * 6], *out = (Four *)packer->transformed + c;
        for (int i = 0; i < 9; i++)
            taps[i] = ((const Four *)packer->planes)[i * pitch + c] * factor;
        for (ptrdiff_t y = 0; y < 3; y++)
            transform_line(taps + y * 3, 1, half + y * side, 1, tile);
        for (ptrdiff_t x = 0; x < side; x++)
            transform_line(half + x, side, out + x * side * pitch, pitch, tile);
    }
}

static inline uint32_t element_bits(Element element, float weight) {
    if (element_is_level(element))
        return (uint32_t)(int32_t)weight & (element == ELEMENT_I16 ? 0xffff : 0xff);
    // Training leaves weights so small that their products are subnormal, which many CPUs are slow at.
    if (fabsf(weight) < 1e-25F)
        return 0;
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return element == ELEMENT_F32 ? bits : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline uint32_t word_of(Element element, const float *weights, int count) {
    uint32_t word = 0;
    for (int i = 0; i < count; i++)
        word |= element_bits(element, weights[i]) << i * 8 * element_size(element);
    return word;
}

// It is inlined for each element, so that the loop over a word's channels unrolls. It returns the next word.
__attribute__((always_inline)) static inline uint32_t *
pack_plane(const Layer *layer, Element element, const float *plane, uint32_t *words, ptrdiff_t stride) {
    const int elements = word_elements(element), whole = layer->inputs / elements,
              rest = layer->inputs % elements;
    for (int word = 0; word < whole; word++, words += stride, plane += elements)
        *words = word_of(element, plane, elements);
    if (!rest)
        return words;
    const int overlap = whole * elements - word_first_channel(layer, element, whole);
    *words = word_of(element, plane, rest) << overlap * 8 * element_size(element);
    return words + stride;
}

// Writes one output channel's words, `stride` apart.
static void pack_output(Packer *packer, int output, uint32_t *words, ptrdiff_t stride) {
    const Layer *layer = packer->layer;
    const Element element = method_element(packer->method, packer->kernels->element);
    read_planes(packer, output);
    packer->bias[output] = layer->bias[output];
    if (element_is_level(element))
        quantize_row(packer, output);
    const float *plane = packer->planes;
    if (method_tile_side(packer->method)) {
        transform_row(packer);
        plane = packer->transformed;
    }
    for (int point = 0; point < packer->points; point++, plane += packer->pitch) {
        if (element == ELEMENT_U8 || element == ELEMENT_S8)
            words = pack_plane(layer, ELEMENT_S8, plane, words, stride);
        else if (element == ELEMENT_I16)
            words = pack_plane(layer, ELEMENT_I16, plane, words, stride);
        else if (element == ELEMENT_BF16)
            words = pack_plane(layer, ELEMENT_BF16, plane, words, stride);
        else
            words = pack_plane(layer, ELEMENT_F32, plane, words, stride);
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
    const ptrdiff_t pitch = packer.pitch = ROUND_UP(layer->inputs, 4), taps = layer_taps(layer);
    if (!(packer.planes = calloc((size_t)pitch * (size_t)(2 * taps + packer.points + 2), sizeof(float))))
        return FAIL_NO_MEMORY();
    packer.transformed = packer.planes + taps * pitch;
    packer.row = packer.transformed + packer.points * pitch;
    packer.owed = packer.row + taps * pitch;
    packer.sums = packer.owed + pitch;
    *made = (Filter){.method = method, .start = packer.start, .scale = packer.scale, .bias = packer.bias};
    const OfframpStatus status = pack_blocks(store, &packer, made);
    free(packer.planes);
    if (status == OFFRAMP_OK)
        *filter = made;
    return status;
}
