// Packing a layer's weights for a set of kernels.
#ifndef OFFRAMP_ENGINE_RUNTIME_FILTER_H
#define OFFRAMP_ENGINE_RUNTIME_FILTER_H

#include "engine/graph/layer.h"
#include "engine/runtime/levels.h"
#include "engine/runtime/pages.h"

// Owns filters, and lays their weights end to end in the order that they run. Zeroed, it is ready.
typedef struct {
    Region region;
    struct Shelf *shelf;
} FilterStore;

void filter_store_free(FilterStore *store);

// `input` is needed only by kernels that hold levels.
OfframpStatus filter_pack(FilterStore *store, const Layer *layer, const KernelSet *kernels, Method method,
                          const Quantization *input, const Filter **filter);

bool filter_suits_winograd(const Layer *layer);

// The words that one tap of a layer takes.
int filter_tap_words(const Layer *layer, Element element, Method method);

// Fills the filter->words offsets of a job whose input has its strides.
void filter_word_offsets(const Layer *layer, const Filter *filter, const Map *in, int32_t *offsets);

#endif
