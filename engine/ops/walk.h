// Stepping through several strided tensors together.
#ifndef OFFRAMP_ENGINE_OPS_WALK_H
#define OFFRAMP_ENGINE_OPS_WALK_H

#include "engine/graph/tensor.h"
#include "engine/kernels/rows.h"

// Tile splits each axis in two, and Where has four tensors.
enum { WALK_MAX_RANK = 2 * SHAPE_MAX_RANK, WALK_MAX_TENSORS = 4 };

// Strides count elements.
typedef struct {
    int64_t count;
    int64_t strides[WALK_MAX_TENSORS];
} WalkAxis;

// A zeroed Walk has one position.
typedef struct {
    int rank;
    bool is_empty;
    WalkAxis axes[WALK_MAX_RANK];
    int64_t indices[WALK_MAX_RANK];
    int64_t offsets[WALK_MAX_TENSORS]; // Of the current position.
} Walk;

// Adds an innermost axis. It merges with the one before if all tensors run on from one to the other.
void walk_add(Walk *walk, WalkAxis axis);

// A walk over `shape` for dense tensors that broadcast to it.
Walk walk_broadcast(const Shape *shape, const Shape *const *tensors, int count);

// Takes off the innermost axis, for the caller to loop over. Its count is 0 if the walk is empty.
WalkAxis walk_take_row(Walk *walk);

// After the last position it is false, and the walk is back at the first.
bool walk_next(Walk *walk);

// Copies elements of `size` bytes from the walk's tensor 1 to its tensor 0, and uses the walk up.
void walk_copy(Walk *walk, void *to, const void *from, size_t size, const RowKernels *rows);

#endif
