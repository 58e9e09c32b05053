#include "pipeline/revision.h"

#include <math.h>

#include "base/fail.h"

// The context around a region, in pixels of the view: some for any, and more for a large one.
#define LEAST_CONTEXT 8
#define WARY_CONTEXT 24
#define CONTEXT_SHARE 0.06
#define WARY_CONTEXT_SHARE 0.1
#define GRID 16
#define WARY_GRID 32
// An object that has moved for one frame overlaps its last box this much, or else counts as another.
#define SUCCESSOR_LIKENESS 0.2
// A box is in a rectangle if this much of it is.
#define INSIDE_SHARE 0.7
// The whole frame is asked about a box of the first score that is gone, or of the second that is cut.
#define LOST_SCORE 0.45
#define DOUBT_SCORE 0.35
// A change this large should lie at least this much in some box.
#define LARGE_CHANGE_PIXELS 2500
#define EXPLAINED_SHARE 0.3

static bool is_followed(const Find *find) {
    return find->detection.score >= FOLLOWED_SCORE;
}

static bool add_region(Revision *revision, Rect group) {
    const Finds *old = revision->old;
    Rect core = group;
    for (const Find *box = old->items; box < old->items + old->count && is_followed(box); box++)
        if (changes_touch(&revision->changes, rect_meet(box->rect, group)))
            core = rect_join(core, box->rect);
    const double side = sqrt((double)rect_area(core));
    const double context =
        revision->is_wary ? WARY_CONTEXT + WARY_CONTEXT_SHARE * side : LEAST_CONTEXT + CONTEXT_SHARE * side;
    return mosaic_add(&revision->mosaic, revision->view, core, (int)context);
}

OfframpStatus revision_plan(Revision *revision, int64_t most_pixels, bool *fits) {
    TRY(changes_group(&revision->changes, revision->region, revision->groups, MOST_GROUPS,
                      &revision->group_count));
    revision->mosaic = (Mosaic){.grid = revision->is_wary ? WARY_GRID : GRID};
    *fits = revision->group_count >= 0;
    for (int i = 0; i < revision->group_count && *fits; i++)
        *fits = add_region(revision, revision->groups[i]);
    *fits = *fits && mosaic_pack(&revision->mosaic, revision->view, most_pixels);
    return OFFRAMP_OK;
}

// A weak box that reaches out of the patches cannot be renewed, and waits for the next whole frame.
static bool is_outdated(const Revision *revision, const Find *box) {
    const Layout *layout = &revision->mosaic.layout;
    bool is_shown = is_followed(box);
    for (int i = 0; i < layout->count && !is_shown; i++)
        is_shown = rect_share_in(box->rect, layout->patches[i].from) > INSIDE_SHARE;
    return is_shown && changes_touch(&revision->changes, box->rect);
}

static bool is_covered(const Finds *finds, Rect part, double share) {
    for (int i = 0; i < finds->count && is_followed(&finds->items[i]); i++)
        if (rect_share_in(part, finds->items[i].rect) > share)
            return true;
    return false;
}

static bool is_in_core(const Mosaic *mosaic, const Find *find, int patch) {
    return rect_share_in(find->rect, mosaic->cores[patch]) > INSIDE_SHARE;
}

// Patches overlap, so one may show what another shows with more context.
static bool is_shown_better(const Finds *shown, const Mosaic *mosaic, const Find *find) {
    const bool is_own = is_in_core(mosaic, find, find->patch);
    for (int i = 0; i < mosaic->layout.count && !is_own; i++)
        if (is_in_core(mosaic, find, i))
            return true;
    for (const Find *other = shown->items; other < shown->items + shown->count; other++)
        if (other->patch != find->patch && other->clearance > find->clearance &&
            other->detection.score >= fmin(find->detection.score, FOLLOWED_SCORE) &&
            finds_are_alike(find, other, SAME_LIKENESS) && is_in_core(mosaic, other, other->patch))
            return true;
    return false;
}

// A patch may have cut an object in two, or have lacked the context to show one.
static bool is_sure(const Revision *revision, const Finds *cut) {
    const Finds *old = revision->old, *boxes = &revision->boxes;
    for (int i = 0; i < cut->count; i++)
        if (cut->items[i].detection.score >= DOUBT_SCORE &&
            !is_covered(boxes, cut->items[i].rect, INSIDE_SHARE))
            return false;
    if (finds_unmatched(old, revision->is_wary ? DOUBT_SCORE : LOST_SCORE, boxes, SUCCESSOR_LIKENESS) > 0)
        return false;
    if (!revision->is_wary)
        return true;
    // It may also have shown one for lack of context, or have missed a newcomer.
    for (const Rect *group = revision->groups; group < revision->groups + revision->group_count; group++)
        if (rect_area(*group) > LARGE_CHANGE_PIXELS && !is_covered(boxes, *group, EXPLAINED_SHARE) &&
            !is_covered(old, *group, EXPLAINED_SHARE))
            return false;
    return finds_unmatched(boxes, CONFIDENT_SCORE, old, SUCCESSOR_LIKENESS) == 0;
}

OfframpStatus revision_merge(Revision *revision, const Finds *shown) {
    const Mosaic *mosaic = &revision->mosaic;
    const Finds *old = revision->old;
    Finds outdated = {0}, cut = {0}, *boxes = &revision->boxes;
    for (const Find *box = old->items; box < old->items + old->count; box++)
        TRY(finds_add(is_outdated(revision, box) ? &outdated : boxes, revision->region, box));
    for (const Find *find = shown->items; find < shown->items + shown->count; find++) {
        const bool is_news = rects_overlap(find->rect, mosaic->cores[find->patch]) &&
                             (changes_touch(&revision->changes, find->rect) ||
                              finds_like(&outdated, find, 0, SUCCESSOR_LIKENESS));
        if (!is_news || is_shown_better(shown, mosaic, find))
            continue;
        if (find->clearance < CUT_CLEARANCE)
            TRY(finds_add(&cut, revision->region, find));
        else if (!finds_twin(boxes, find, fmin(find->detection.score, FOLLOWED_SCORE)))
            TRY(finds_add(boxes, revision->region, find));
    }
    finds_sort(boxes);
    revision->verdict = is_sure(revision, &cut) ? REVISION_SURE : REVISION_DOUBTED;
    return OFFRAMP_OK;
}
