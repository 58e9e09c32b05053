// Orders a plan's steps, and gives each buffer a place in the arena that it shares with those that are
// never needed at the same time.
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/runtime/builder.h"

// Kernels reach a map's cells by 32-bit offsets.
#define MAX_BUFFER_BYTES ((size_t)1 << 30)
#define MAX_ARENA_BYTES ((size_t)4 << 30)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// A step's inputs are needed by all of its exits, and maybe more, so the most widely needed go first.
static int compare_steps(const void *left, const void *right) {
    const Step *a = *(Step *const *)left, *b = *(Step *const *)right;
    if (a->lazy_output != b->lazy_output)
        return COMPARE(a->lazy_output, b->lazy_output);
    const int a_count = __builtin_popcount(a->exits), b_count = __builtin_popcount(b->exits);
    if (a_count != b_count)
        return COMPARE(b_count, a_count);
    return a->exits != b->exits ? COMPARE(a->exits, b->exits) : COMPARE(a->position, b->position);
}

static OfframpStatus order_steps(Builder *builder) {
    Plan *plan = builder->plan;
    plan->steps = REGION_NEW(&plan->region, Step *, plan->step_count);
    plan->segments = REGION_NEW(&plan->region, Segment, plan->step_count);
    if (!plan->steps || !plan->segments)
        return FAIL_NO_MEMORY();
    for (const StepList *entry = builder->steps; entry; entry = entry->next)
        plan->steps[entry->step->position] = entry->step;
    qsort(plan->steps, (size_t)plan->step_count, sizeof(Step *), compare_steps);
    Segment *segment = NULL;
    size_t lazy_cells = 0;
    for (int i = 0; i < plan->step_count; i++) {
        Step *step = plan->steps[i];
        if (!segment || segment->exits != step->exits || segment->lazy_output != step->lazy_output) {
            segment = &plan->segments[plan->segment_count++];
            *segment = (Segment){.first = i, .exits = step->exits, .lazy_output = step->lazy_output};
            lazy_cells = 0;
        }
        segment->end = i + 1;
        step->position = i;
        step->segment = plan->segment_count - 1;
        if (step->lazy_output >= 0)
            lazy_cells += (size_t)step->job.conv.out.height * (size_t)step->job.conv.out.width;
        plan->lazy_cells = MAX(plan->lazy_cells, lazy_cells);
    }
    return OFFRAMP_OK;
}

// The buffer that holds this one, and how far into its cells this one starts.
static Buffer *root_of(Buffer *buffer, size_t *offset) {
    for (*offset = 0; buffer->parent; buffer = buffer->parent)
        *offset += (size_t)buffer->parent_offset;
    return buffer;
}

static size_t row_bytes(const Buffer *root) {
    return (size_t)(root->border_before[1] + root->width + root->border_after[1]) * (size_t)root->cell_bytes;
}

static OfframpStatus measure_buffers(Builder *builder) {
    size_t offset;
    for (Buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        Buffer *root = root_of(buffer, &offset);
        for (int axis = 0; axis < 2; axis++) {
            root->border_before[axis] = MAX(root->border_before[axis], buffer->border_before[axis]);
            root->border_after[axis] = MAX(root->border_after[axis], buffer->border_after[axis]);
        }
    }
    for (Buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        if (!buffer->is_plain)
            buffer->bytes = (size_t)(buffer->border_before[0] + buffer->height + buffer->border_after[0]) *
                            row_bytes(buffer);
        if (buffer->bytes > MAX_BUFFER_BYTES)
            return FAIL(OFFRAMP_TOO_LARGE, "at this input size one tensor takes over 1 GiB");
        buffer->bytes = ROUND_UP(buffer->bytes, 64);
    }
    return OFFRAMP_OK;
}

static void find_lifetimes(const Builder *builder) {
    for (const Use *use = builder->uses; use; use = use->next) {
        size_t offset;
        Buffer *root = root_of(use->view.buffer, &offset);
        const Step *step = use->step;
        if (!step) {
            root->is_lasting = true;
            continue;
        }
        root->exits |= step->exits;
        root->is_lasting |= root->first_use && root->first_use->segment != step->segment;
        if (!root->first_use || step->position < root->first_use->position)
            root->first_use = step;
        if (!root->last_use || step->position > root->last_use->position)
            root->last_use = step;
    }
}

// Whether `a` is done with before `b` is needed, in whatever order the exits are computed.
static bool ends_before(const Buffer *a, const Buffer *b) {
    if (a->is_lasting || !b->first_use || b->is_input)
        return false;
    if (!b->is_lasting && a->last_use->segment != b->first_use->segment)
        return true;
    const bool may_run_later = a->last_use->segment != b->first_use->segment && a->last_use->lazy_output >= 0;
    return !may_run_later && !(b->exits & ~a->exits) && a->last_use->position < b->first_use->position;
}

static int compare_sizes(const void *left, const void *right) {
    const Buffer *a = *(Buffer *const *)left, *b = *(Buffer *const *)right;
    return COMPARE(b->bytes, a->bytes);
}

// Largest first, each in the lowest gap that fits. `roots` ends up ordered by offset.
static size_t place_buffers(Buffer **roots, int count) {
    qsort(roots, (size_t)count, sizeof(Buffer *), compare_sizes);
    size_t end = KERNEL_SLACK_BYTES;
    for (int i = 0; i < count; i++) {
        Buffer *buffer = roots[i];
        buffer->offset = KERNEL_SLACK_BYTES;
        for (int j = 0; j < i && roots[j]->offset < buffer->offset + buffer->bytes; j++)
            if (!ends_before(roots[j], buffer) && !ends_before(buffer, roots[j]))
                buffer->offset = MAX(buffer->offset, roots[j]->offset + roots[j]->bytes);
        end = MAX(end, buffer->offset + buffer->bytes);
        int place = i;
        for (; place && roots[place - 1]->offset > buffer->offset; place--)
            roots[place] = roots[place - 1];
        roots[place] = buffer;
    }
    return end + KERNEL_SLACK_BYTES;
}

static OfframpStatus link_use(Plan *plan, const Use *use) {
    size_t offset;
    const Buffer *root = root_of(use->view.buffer, &offset);
    offset += root->offset;
    Map *map = use->map;
    if (map) {
        const int size = element_size(map->element);
        map->cell_stride = root->is_plain ? map->channels * size : root->cell_bytes;
        map->row_stride = root->is_plain ? map->width * map->cell_stride : (int32_t)row_bytes(root);
        offset += (size_t)root->border_before[0] * (size_t)map->row_stride +
                  (size_t)root->border_before[1] * (size_t)map->cell_stride +
                  (size_t)use->view.first_channel * (size_t)size;
    }
    const Link link = {map ? (void *)&map->data : (void *)use->pointer, offset, plan->links};
    plan->links = region_copy(&plan->region, &link, sizeof link);
    return plan->links ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus layout_plan(Builder *builder) {
    TRY(order_steps(builder));
    TRY(measure_buffers(builder));
    find_lifetimes(builder);
    int count = 0;
    for (const Buffer *buffer = builder->buffers; buffer; buffer = buffer->next)
        count++;
    Buffer **roots = REGION_NEW(&builder->region, Buffer *, count);
    if (!roots)
        return FAIL_NO_MEMORY();
    count = 0;
    for (Buffer *buffer = builder->buffers; buffer; buffer = buffer->next)
        if (buffer->first_use || buffer->is_lasting)
            roots[count++] = buffer;
    builder->plan->arena_bytes = place_buffers(roots, count);
    if (builder->plan->arena_bytes > MAX_ARENA_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "at this input size the tensors take over 4 GiB");
    for (const Use *use = builder->uses; use; use = use->next)
        TRY(link_use(builder->plan, use));
    return OFFRAMP_OK;
}
