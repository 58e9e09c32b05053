#include "engine/ops/walk.h"

#include <string.h>

void walk_add(Walk *walk, WalkAxis axis) {
    walk->is_empty |= axis.count == 0;
    if (axis.count <= 1)
        return;
    bool runs_on = walk->rank > 0;
    for (int i = 0; runs_on && i < WALK_MAX_TENSORS; i++)
        runs_on = walk->axes[walk->rank - 1].strides[i] == axis.strides[i] * axis.count;
    if (runs_on)
        axis.count *= walk->axes[--walk->rank].count;
    walk->axes[walk->rank++] = axis;
}

Walk walk_broadcast(const Shape *shape, const Shape *const *tensors, int count) {
    Walk walk = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        WalkAxis step = {.count = shape->dims[axis]};
        for (int i = 0; i < count; i++) {
            const int own = axis - (shape->rank - tensors[i]->rank);
            if (own >= 0 && tensors[i]->dims[own] != 1)
                step.strides[i] = shape_product(tensors[i], own + 1, tensors[i]->rank);
        }
        walk_add(&walk, step);
    }
    return walk;
}

WalkAxis walk_take_row(Walk *walk) {
    if (walk->is_empty)
        walk->rank = 0;
    return walk->rank ? walk->axes[--walk->rank] : (WalkAxis){!walk->is_empty, {1, 1, 1, 1}};
}

bool walk_next(Walk *walk) {
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        const WalkAxis *step = &walk->axes[axis];
        const bool has_more = ++walk->indices[axis] < step->count;
        for (int i = 0; i < WALK_MAX_TENSORS; i++)
            walk->offsets[i] += has_more ? step->strides[i] : (1 - step->count) * step->strides[i];
        if (has_more)
            return true;
        walk->indices[axis] = 0;
    }
    return false;
}

// Takes off an axis along which the source is dense. Its count is 0 if there is none.
static WalkAxis take_source_row(Walk *walk) {
    for (int axis = 0; axis < walk->rank; axis++) {
        const WalkAxis found = walk->axes[axis];
        if (found.strides[1] != 1)
            continue;
        walk->rank--;
        memmove(&walk->axes[axis], &walk->axes[axis + 1], (size_t)(walk->rank - axis) * sizeof found);
        return found;
    }
    return (WalkAxis){0};
}

static inline void copy_elements(char *to, const char *from, const WalkAxis *row, int64_t size) {
    const int64_t count = row->count, to_step = row->strides[0] * size, from_step = row->strides[1] * size;
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

void walk_copy(Walk *walk, void *to, const void *from, size_t size, const RowKernels *rows) {
    const WalkAxis row = walk_take_row(walk);
    if (row.count == 0)
        return;
    const bool can_transpose = size == sizeof(float) && row.strides[0] == 1 && row.strides[1] > 1;
    const WalkAxis across = can_transpose ? take_source_row(walk) : (WalkAxis){0};
    do {
        char *out = (char *)to + walk->offsets[0] * (int64_t)size;
        const char *in = (const char *)from + walk->offsets[1] * (int64_t)size;
        if (across.count)
            rows->transpose((const float *)in, row.strides[1], (float *)out, across.strides[0], row.count,
                            across.count);
        else if (row.strides[0] == 1 && row.strides[1] == 1)
            memcpy(out, in, (size_t)row.count * size);
        else if (size == sizeof(float))
            copy_elements(out, in, &row, sizeof(float));
        else
            copy_elements(out, in, &row, sizeof(int64_t));
    } while (walk_next(walk));
}
