// The planner's working state: buffers that have no address yet, and where each value lies in them.
#ifndef OFFRAMP_ENGINE_RUNTIME_BUILDER_H
#define OFFRAMP_ENGINE_RUNTIME_BUILDER_H

#include "engine/graph/infer.h"
#include "engine/runtime/plan.h"

typedef struct Buffer {
    bool is_plain; // A tensor of `bytes`. Otherwise a map.
    size_t bytes;
    int height, width, channels, cell_bytes;
    int border_before[2], border_after[2];
    // A map that is joined to others lies inside their concatenation, so joining copies nothing.
    struct Buffer *parent;
    int parent_offset; // Bytes into the parent's cell.
    bool is_input;     // It holds an input, so it has no parent and is in use from the start.

    // From here on, the layout's.
    bool is_lasting;
    const Step *first_use, *last_use;
    uint32_t exits;
    size_t offset;
    struct Buffer *next;
} Buffer;

// Some channels of a buffer.
typedef struct {
    Buffer *buffer; // NULL for none.
    int first_channel, channels, height, width;
    Element element;
    Quantization quantization;
} View;

// The forms that a value has been put in so far.
typedef struct {
    View native, floats; // In the precision's element, unless that is F32, and in F32.
    Buffer *plain;
    bool wants_floats; // A plain operator or the caller reads it, so 8 bits would be a loss.
    bool is_map;       // Its producer runs on maps.
    // Set if the value is only another with zeros around it, which its convolution adds as padding.
    const Value *unpadded;
    int pad_before[2], pad_after[2];
} Slot;

// A Map or a pointer that the layout must fill in.
typedef struct Use {
    const Step *step; // NULL for the caller's.
    View view;
    Map *map;
    void **pointer;
    struct Use *next;
} Use;

typedef struct StepList {
    Step *step;
    struct StepList *next;
} StepList;

typedef struct {
    Network *network;
    Plan *plan;
    const KernelSet *kernels;
    Region region; // Freed once the plan is made.
    Inference inference;
    Slot *slots; // By value index.
    Buffer *buffers;
    Use *uses;
    StepList *steps;  // The latest first.
    const Node *node; // Being lowered.
    NodeState *state;
} Builder;

static inline bool tensor_is_map(const Tensor *tensor) {
    return type_is_real(tensor->type) && tensor->shape.rank == 4 && tensor->shape.dims[0] == 1 &&
           tensor_count(tensor);
}

static inline const Tensor *builder_tensor(const Builder *builder, const Value *value) {
    return &builder->inference.tensors[value->index];
}

// Adds a step for the current node.
OfframpStatus builder_step(Builder *builder, StepKind kind, const char *description, Step **step);

OfframpStatus builder_new_map(Builder *builder, int height, int width, int channels, Element element,
                              View *view);
OfframpStatus builder_new_plain(Builder *builder, const Value *value);

// A new map for a value that a step computes, with its own calibrated levels. It becomes the value's form.
OfframpStatus builder_result(Builder *builder, const Value *value, Element element, View *view);

// Records that a view is the value's form.
void builder_define(Builder *builder, const Value *value, View view);

// The calibrated levels of a value with this many channels, if the element holds levels.
OfframpStatus builder_quantization(Builder *builder, const Value *value, View *view);

// Has the layout fill in `map`, or `pointer` with a value's plain form, which must exist or be constant.
OfframpStatus builder_use_map(Builder *builder, const Step *step, View view, Map *map);
OfframpStatus builder_use_plain(Builder *builder, const Step *step, const Value *value, void **pointer);

// Adds a step that copies a map to one of another element.
OfframpStatus builder_convert(Builder *builder, View from, View to, uint32_t exits);

// Give a value in a form, after adding the steps that convert it if need be.
OfframpStatus builder_map(Builder *builder, const Value *value, Element element, View *view);
OfframpStatus builder_plain(Builder *builder, const Value *value);

// Adds the steps of one node.
typedef OfframpStatus Lowering(Builder *builder, const OpCall *call);

Lowering lower_conv, lower_linear, lower_plain, lower_pool, lower_blend, lower_concat, lower_channels,
    lower_resize, lower_shuffle, lower_border, lower_to_cells, lower_from_cells;

// Whether a node makes a plain [1, H, W, C] tensor of a map, which is only a copy.
bool is_to_cells(const Builder *builder, const OpCall *call);

// How a node runs on maps, or NULL if it cannot or its inputs are plain anyway.
OfframpStatus choose_map_lowering(Builder *builder, const OpCall *call, Lowering **lowering);

// Orders the steps into segments, places the buffers in the arena, and fills in the uses.
OfframpStatus layout_plan(Builder *builder);

#endif
