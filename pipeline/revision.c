#include "pipeline/revision.h"

#include <math.h>

#include "base/fail.h"

// The context around a region, in pixels of the view: some for any, and more for a large one.
#define LEAST_CONTEXT 8
#define WARY_CONTEXT 24
#define CONTEXT_SHARE 0.1
#define GRID 16
#define WARY_GRID 32
// An object that has moved for one frame overlaps its last box this much, or else counts as another.
#define SUCCESSOR_LIKENESS 0.2
// A box is in a rectangle if this much of it is.
#define INSIDE_SHARE 0.7
#define DOUBT_SCORE 0.35
enum { MOST_GROUPS = 128 };

static bool is_followed(const Find *find) {
    return find->detection.score >= FOLLOWED_SCORE;
}

static bool add_region(Revision *revision, Rect group) {
    const Finds *old = revision->old;
    Rect core = group;
    for (const Find *box = old->items; box < old->items + old->count && is_followed(box); box++)
        if (changes_touch(&revision->changes, rect_meet(box->rect, group)))
            core = rect_join(core, box->rect);
    const double context =
        (revision->is_wary ? WARY_CONTEXT : LEAST_CONTEXT) + CONTEXT_SHARE * sqrt((double)rect_area(core));
    return mosaic_add(&revision->mosaic, revision->view, core, (int)context);
}

OfframpStatus revision_plan(Revision *revision, int64_t most_pixels, bool *fits) {
    Rect groups[MOST_GROUPS];
    int count;
    TRY(changes_group(&revision->changes, revision->region, groups, MOST_GROUPS, &count));
    revision->mosaic = (Mosaic){.grid = revision->is_wary ? WARY_GRID : GRID};
    *fits = count >= 0;
    for (int i = 0; i < count && *fits; i++)
        *fits = add_region(revision, groups[i]);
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

static bool is_covered(const Finds *finds, const Find *part) {
    for (const Find *other = finds->items; other < finds->items + finds->count; other++)
        if (is_followed(other) && rect_share_in(part->rect, other->rect) > INSIDE_SHARE)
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

// A patch may have cut an object in two, or have lacked the context to show one, or, if we are wary, have
// shown one for lack of context.
static bool is_sure(const Revision *revision, const Finds *cut) {
    for (const Find *find = cut->items; find < cut->items + cut->count; find++)
        if (find->detection.score >= DOUBT_SCORE && !is_covered(&revision->boxes, find))
            return false;
    const double lost = revision->is_wary ? .35 : .45;
    return finds_unmatched(revision->old, lost, &revision->boxes, SUCCESSOR_LIKENESS) == 0 &&
           (!revision->is_wary ||
            finds_unmatched(&revision->boxes, CONFIDENT_SCORE, revision->old, SUCCESSOR_LIKENESS) == 0);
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
