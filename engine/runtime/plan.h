// A network's steps and memory layout for one precision and one set of input shapes.
#ifndef OFFRAMP_ENGINE_RUNTIME_PLAN_H
#define OFFRAMP_ENGINE_RUNTIME_PLAN_H

#include "engine/ops/op.h"
#include "engine/runtime/shared.h"

// Copies between an F32 map and a plain [1, C, H, W] tensor.
typedef struct {
    Map map;
    void *plain;
    bool fills_map;
    const RowKernels *rows;
} TransposeJob;

typedef enum { STEP_CONV, STEP_ROWS, STEP_PLAIN } StepKind;

typedef struct {
    StepKind kind;
    const Node *node;
    const char *description;
    const KernelSet *kernels;
    Kernel *kernel; // With `rows` units, for STEP_ROWS.
    int rows;
    union {
        ConvJob conv;
        BlendJob blend;
        PoolJob pool;
        ResampleJob resample;
        ShuffleJob shuffle;
        PixelJob pixels;
        TransposeJob transpose;
        OpCall plain;
    } job;
    int64_t macs;

    uint32_t exits;
    int lazy_output;
    int position, segment;

    // The value whose range calibration takes from one of this step's maps, or NULL.
    const Value *observed;
    const Map *observed_map;

    double total_ms;
    int64_t total_macs;
} Step;

// Steps that follow each other and are needed by the same exits. Maps that cross between segments keep
// their memory for the whole frame, so exits can be computed in any order.
typedef struct {
    int first, end;
    uint32_t exits;
    int lazy_output;
    bool is_done;
} Segment;

// A pointer into the arena.
typedef struct Link {
    void *pointer; // Where it is kept.
    size_t offset;
    struct Link *next;
} Link;

// An input or output, as whichever of the two was asked for.
typedef struct {
    Map map;
    Tensor tensor;
} Port;

typedef struct {
    Region region;
    OfframpPrecision precision;
    RowKernels rows; // For its plain steps.
    Shape *shapes;
    Port *inputs, *outputs;
    Step **steps;
    Segment *segments;
    int step_count, segment_count;
    size_t arena_bytes, scratch_bytes;
    size_t lazy_cells; // The most that the steps of one lazy output have together.
    Link *links;
    const void *arena; // That the links point into.
} Plan;

OfframpStatus plan_create(Network *network, OfframpPrecision precision, const Shape *shapes, Plan **plan);
void plan_free(Plan *plan);
void plan_bind(Plan *plan, const char *arena);

Kernel transpose_rows;

#endif
