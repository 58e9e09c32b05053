#include "pipeline/finds.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"

enum { DEFAULT_LIMIT = 300, FIRST_CAPACITY = 32 };

OfframpStatus finds_add(Finds *finds, Region *region, const Find *find) {
    if (finds->count == finds->capacity) {
        const int capacity = MAX(2 * finds->capacity, FIRST_CAPACITY);
        Find *grown = REGION_NEW(region, Find, capacity);
        if (!grown)
            return FAIL_NO_MEMORY();
        if (finds->count)
            memcpy(grown, finds->items, (size_t)finds->count * sizeof *grown);
        *finds = (Finds){grown, finds->count, capacity};
    }
    finds->items[finds->count++] = *find;
    return OFFRAMP_OK;
}

static OfframpStatus run_canvas(const Look *look, PipelineRun *run, const Layout *layout,
                                const uint8_t *pixels, PipelineAnswer *answer) {
    const Frame canvas = {.info = {.width = layout->width, .height = layout->height},
                          .labels = look->frame->labels,
                          .label_count = look->frame->label_count,
                          .canvas = {pixels, layout->width, layout->height, 4 * (ptrdiff_t)layout->width}};
    return look->glance(look->context, &canvas, run, answer);
}

OfframpStatus finds_gather(const Look *look, PipelineRun run, const View *view, const OfframpImage *decoded,
                           const Layout *layout, Finds *finds, Sight *sight) {
    uint8_t *pixels = malloc(4 * (size_t)layout->width * (size_t)layout->height);
    if (!pixels)
        return FAIL_NO_MEMORY();
    view_paint(view, look->frame, decoded, layout, pixels);
    PipelineAnswer answer;
    const OfframpStatus status = run_canvas(look, &run, layout, pixels, &answer);
    free(pixels);
    TRY(status);
    sight->answer.gmacs += view->gmacs_per_pixel * layout->width * layout->height;
    for (int i = 0; i < answer.count; i++) {
        Find find;
        if (view_find(view, layout, &answer.detections[i], &find))
            TRY(finds_add(finds, look->region, &find));
    }
    return OFFRAMP_OK;
}

static int by_falling_score(const void *one, const void *other) {
    const float a = ((const Find *)one)->detection.score, b = ((const Find *)other)->detection.score;
    return (a < b) - (a > b);
}

void finds_sort(Finds *finds) {
    if (finds->count)
        qsort(finds->items, (size_t)finds->count, sizeof *finds->items, by_falling_score);
}

bool finds_are_alike(const Find *a, const Find *b, double least_likeness) {
    return a->detection.class_id == b->detection.class_id &&
           rects_likeness(a->rect, b->rect) > least_likeness;
}

const Find *finds_like(const Finds *finds, const Find *find, double least_score, double least_likeness) {
    for (int i = 0; i < finds->count; i++)
        if (finds->items[i].detection.score >= least_score &&
            finds_are_alike(&finds->items[i], find, least_likeness))
            return &finds->items[i];
    return NULL;
}

const Find *finds_twin(const Finds *finds, const Find *find, double least_score) {
    for (int i = 0; i < finds->count; i++) {
        const Find *other = &finds->items[i];
        if (other->patch != find->patch && other->detection.score >= least_score &&
            finds_are_alike(other, find, SAME_LIKENESS))
            return other;
    }
    return NULL;
}

int finds_unmatched(const Finds *finds, double least_score, const Finds *others, double least_likeness) {
    int count = 0;
    for (int i = 0; i < finds->count; i++)
        count += finds->items[i].detection.score >= least_score &&
                 !finds_like(others, &finds->items[i], FOLLOWED_SCORE, least_likeness);
    return count;
}

int run_limit(const PipelineRun *run) {
    return run->max_detections > 0 ? run->max_detections : DEFAULT_LIMIT;
}
