// Operators: one row in a table each.
#ifndef OFFRAMP_ENGINE_OPS_OP_H
#define OFFRAMP_ENGINE_OPS_OP_H

#include "engine/graph/graph.h"
#include "engine/kernels/rows.h"

typedef struct {
    const Node *node;
    int opset;
    const Tensor *const *inputs; // node->input_count of them; NULL where one is left out.
    Tensor *outputs;             // node->output_count of them; `data` is NULL where one is left out.
    const RowKernels *rows;
} OpCall;

typedef struct Op {
    const char *name;
    int required_inputs;   // The caller checks that these are present.
    uint32_t shape_inputs; // Bit i: `infer` reads input i's data, which the caller checks is known.
    bool is_view;          // Output 0 is input 0's elements in the same order, so it needs no `run`.
    bool reads_only_shape; // `run` reads no input's data, so it can be done while planning.
    // Sets each output's type and shape. It refuses all that `run` could not do safely, since models are
    // untrusted. The caller checks that the shapes it sets are valid.
    OfframpStatus (*infer)(const OpCall *call);
    // Fills the outputs, and neither fails nor allocates. NULL for a view, and for an operator that only
    // runs on channels-last maps.
    void (*run)(const OpCall *call);
    int64_t (*macs)(const OpCall *call); // NULL for none.
    // How many of the output's last axes `run` needs whole. Along the others, which the inputs broadcast to,
    // threads can share the work. NULL if they cannot.
    int (*whole_axes)(const OpCall *call);
} Op;

// The `whole_axes` of an operator that works element by element.
int op_no_whole_axes(const OpCall *call);

// A call as parts that threads can run in any order, with the same result. op_run_parts is a Kernel.
int op_part_count(const OpCall *call);
void op_run_parts(const void *whole_call, int begin, int end, void *scratch);

// NULL if Offramp lacks the operator.
const Op *op_find(const char *name);

// Each operator in turn, from 0. NULL after the last.
const Op *op_at(int index);

static inline const Tensor *op_input(const OpCall *call, int index) {
    return index < call->node->input_count ? call->inputs[index] : NULL;
}

// True if the node is an activation of one input that Activation can express. It reads only attributes and
// the data of inputs after the first, and is false if that data is unknown.
bool op_activation(const OpCall *call, Activation *activation);

// What the planner needs to run some operators on maps. Each takes a call that `infer` has accepted.

// Slice: the first index and the step on every axis.
void slice_ranges(const OpCall *call, int64_t starts[SHAPE_MAX_RANK], int64_t steps[SHAPE_MAX_RANK]);

// Pad: whether it only adds zeros around the last two of four axes, and how many.
bool pad_adds_border(const OpCall *call, int before[2], int after[2]);

// Resize and Upsample: an output index on an axis is `low`, mixed with the share `weight` of `high`.
typedef struct {
    int low, high;
    float weight;
} ResizeSample;
ResizeSample resize_sample(const OpCall *call, int axis, int64_t index);

// ReduceMean and its kin: bit i is set if axis i is reduced.
uint32_t reduce_axes(const OpCall *call);

#endif
