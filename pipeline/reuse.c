#include "pipeline/reuse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "pipeline/revision.h"
#include "pipeline/tiles.h"
#include "pipeline/trust.h"

// A larger mosaic saves too little to be worth its lack of context.
#define MOST_MOSAIC_SHARE 0.6
// In a tiled frame, a larger one may hold objects that are too large to be found at that scale.
enum { MOST_MOSAIC_TILES = 2 };
// When frame after frame needs a whole look, one more is spared the comparison for each so many.
enum { BUSY_FRAMES_PER_REST = 6, LONGEST_REST = 15 };
#define MEAN_GAIN 0.1

// All that must stay the same for anything to be kept.
typedef struct {
    double model_stamp;
    Rect source;
    int orientation, tiled_side;
} Setting;

struct Reuse {
    int refresh_frames;
    Setting setting;
    int row; // That `view` and `boxes` are from. NO_ROW if there are none.
    View view;
    Thumbnail seen, now;
    bool has_seen; // `seen` goes with `boxes`.
    Finds boxes;   // By falling score. It owns them.
    int frames_since_whole;
    int busy_frames, rest;
    double mean_share; // What recent frames have cost, in whole looks.
    Trust trusts[TRADEOFFS_MAX_ROWS];
};

OfframpStatus reuse_create(int refresh_frames, Reuse **reuse) {
    if (!(*reuse = malloc(sizeof **reuse)))
        return FAIL_NO_MEMORY();
    **reuse = (Reuse){refresh_frames, .row = NO_ROW, .mean_share = 1};
    return OFFRAMP_OK;
}

void reuse_free(Reuse *reuse) {
    if (!reuse)
        return;
    thumbnail_free(&reuse->seen);
    thumbnail_free(&reuse->now);
    free(reuse->boxes.items);
    free(reuse);
}

static OfframpStatus remember(Reuse *reuse, const Finds *finds) {
    Finds *boxes = &reuse->boxes;
    if (finds->count > boxes->capacity) {
        Find *grown = reallocarray(boxes->items, (size_t)finds->count, sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY();
        *boxes = (Finds){grown, .capacity = finds->count};
    }
    boxes->count = finds->count;
    for (int i = 0; i < finds->count; i++) {
        boxes->items[i] = finds->items[i];
        boxes->items[i].patch = KEPT;
    }
    return OFFRAMP_OK;
}

// Gives the part of `finds` that was asked for.
static OfframpStatus tell(const Look *look, const Finds *finds, Sight *sight) {
    OfframpDetection *detections = REGION_NEW(look->region, OfframpDetection, finds->count);
    bool *is_reused = REGION_NEW(look->region, bool, finds->count);
    if (!detections || !is_reused)
        return FAIL_NO_MEMORY();
    int count = 0;
    for (; count < finds->count && count < run_limit(&look->run); count++) {
        if (finds->items[count].detection.score < look->run.min_score)
            break;
        detections[count] = finds->items[count].detection;
        is_reused[count] = finds->items[count].patch == KEPT;
    }
    sight->answer.detections = detections;
    sight->answer.count = count;
    sight->is_reused = is_reused;
    return OFFRAMP_OK;
}

static OfframpStatus tell_regions(const Look *look, const View *view, const Layout *layout, Sight *sight) {
    Rect *regions = REGION_NEW(look->region, Rect, layout->count);
    if (!regions)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < layout->count; i++)
        regions[i] = view_to_frame(view, layout->patches[i].from);
    sight->regions = regions;
    sight->region_count = layout->count;
    sight->looked_at = layout->count ? LOOKED_AT_REGIONS : LOOKED_AT_NOTHING;
    return OFFRAMP_OK;
}

static OfframpStatus take_thumbnail(const View *view, const Frame *frame, Thumbnail *thumbnail) {
    const double across = (double)rect_width(view->source) / rect_width(view->picture);
    const double down = (double)rect_height(view->source) / rect_height(view->picture);
    return thumbnail_take(thumbnail, &frame->picture, CHANGE_SAMPLE_PX * fmin(across, down));
}

static OfframpStatus change_row(Reuse *reuse, const Look *look, int row) {
    TRY(view_of(look->model, plain_row(look, row), look->frame, &reuse->view));
    TRY(view_price(look->model, plain_row(look, row), look->frame, &reuse->view));
    if (look->tiled_side)
        reuse->view = view_resized(&reuse->view, look->tiled_side);
    reuse->row = row;
    return OFFRAMP_OK;
}

// `guess` is NULL, or what the frame would have been given.
static OfframpStatus look_afresh(Reuse *reuse, const Look *look, const Finds *guess, Finds *finds,
                                 Sight *sight) {
    const double spent_gmacs = sight->answer.gmacs;
    TRY(look_at_whole(look, sight));
    sight->answer.gmacs += spent_gmacs;
    if (sight->row != reuse->row) {
        TRY(change_row(reuse, look, sight->row));
        guess = NULL;
    }
    for (int i = 0; i < sight->answer.count; i++) {
        const OfframpDetection *found = &sight->answer.detections[i];
        TRY(finds_add(finds, look->region, &(Find){*found, .rect = view_rect_of(&reuse->view, found)}));
    }
    if (guess)
        trust_check(&reuse->trusts[reuse->row], guess, finds);
    reuse->frames_since_whole = 0;
    reuse->has_seen = reuse->rest == 0 && reuse->refresh_frames > 1;
    return reuse->has_seen ? take_thumbnail(&reuse->view, look->frame, &reuse->seen) : OFFRAMP_OK;
}

static double work_of(const Tradeoffs *z, int row) {
    return z->rows[row].gmacs * tradeoffs_precision_weight(z, row);
}

static int64_t most_mosaic_pixels(const Reuse *reuse, const Look *look, const ReuseTerms *terms) {
    const Tradeoffs *z = &look->model->z;
    const Trust *trust = &reuse->trusts[reuse->row];
    if (trust_is_lost(trust))
        return 0;
    const double whole =
        fmin(work_of(z, look->run.row) * terms->spare_share, work_of(z, reuse->row) * MOST_MOSAIC_SHARE);
    const double pixels =
        (double)rect_area(reuse->view.all) * whole / work_of(z, plain_row(look, reuse->row));
    const double size = z->rows[reuse->row].path.size;
    return reuse->view.multiple ? (int64_t)fmin(pixels, MOST_MOSAIC_TILES * size * size) : 0;
}

static OfframpStatus run_mosaic(Reuse *reuse, const Look *look, Revision *revision, Sight *sight) {
    const Trust *trust = &reuse->trusts[reuse->row];
    const ScoreMap map = trust_score_map(trust);
    PipelineRun run = look->run;
    run.row = plain_row(look, reuse->row);
    run.min_score = score_map_invert(&map, run.min_score);
    Finds shown = {0};
    const OfframpStatus status =
        finds_gather(look, run, &reuse->view, NULL, &revision->mosaic.layout, &shown, sight);
    // A graph may refuse some shapes, and the whole frame's is known to work.
    if (status != OFFRAMP_OK)
        return status == OFFRAMP_INVALID || status == OFFRAMP_UNSUPPORTED ? OFFRAMP_OK : status;
    for (int i = 0; i < shown.count; i++)
        shown.items[i].detection.score = score_map_apply(&map, shown.items[i].detection.score);
    TRY(revision_merge(revision, &shown));
    revision->boxes.count = MIN(revision->boxes.count, run.max_detections);
    // A whole look on another row would teach nothing.
    if (reuse->row == look->run.row && trust_wants_check(trust, &revision->boxes))
        revision->verdict = REVISION_DOUBTED;
    return OFFRAMP_OK;
}

static OfframpStatus revise(Reuse *reuse, const Look *look, const ReuseTerms *terms, Revision *revision,
                            Sight *sight) {
    Changes *changes = &revision->changes;
    TRY(take_thumbnail(&reuse->view, look->frame, &reuse->now));
    if (!thumbnails_match(&reuse->seen, &reuse->now))
        return OFFRAMP_OK;
    TRY(changes_find(&reuse->seen, &reuse->now, &reuse->view, reuse->setting.orientation, look->region,
                     changes));
    if (changes->is_everywhere)
        return OFFRAMP_OK;
    if (changes->count == 0) {
        revision->boxes = reuse->boxes;
        revision->verdict = REVISION_SURE;
        return OFFRAMP_OK;
    }
    bool fits;
    revision->is_wary = trust_is_wary(&reuse->trusts[reuse->row]);
    TRY(revision_plan(revision, most_mosaic_pixels(reuse, look, terms), &fits));
    return fits ? run_mosaic(reuse, look, revision, sight) : OFFRAMP_OK;
}

static void follow_setting(Reuse *reuse, const Look *look, const ReuseTerms *terms) {
    const Frame *frame = look->frame;
    const Setting now = {terms->model_stamp,
                         {frame->x, frame->y, frame->x + frame->info.width, frame->y + frame->info.height},
                         frame->picture.orientation,
                         look->tiled_side},
                  was = reuse->setting;
    if (now.model_stamp == was.model_stamp && memcmp(&now.source, &was.source, sizeof now.source) == 0 &&
        now.orientation == was.orientation && now.tiled_side == was.tiled_side)
        return;
    reuse->setting = now;
    reuse->row = NO_ROW;
    memset(reuse->trusts, 0, sizeof reuse->trusts);
}

static bool row_will_do(const Reuse *reuse, const Look *look, const ReuseTerms *terms) {
    const Tradeoffs *z = &look->model->z;
    const int held = reuse->row, given = look->run.row;
    return held == given || (held != NO_ROW && terms->row_meaning != ROW_IS_WANTED &&
                             tradeoffs_quality(z, held) > tradeoffs_quality(z, given) &&
                             tradeoffs_least_size(z, held) >= tradeoffs_least_size(z, given));
}

static int affordable_row(const Reuse *reuse, const Look *look, const ReuseTerms *terms) {
    const Tradeoffs *z = &look->model->z;
    const bool keeps = terms->row_meaning == ROW_LIMITS_MEAN && row_will_do(reuse, look, terms) &&
                       reuse->mean_share * work_of(z, reuse->row) <= work_of(z, look->run.row);
    return keeps ? reuse->row : look->run.row;
}

static void note_cost(Reuse *reuse, const Look *look, const Sight *sight) {
    const Tradeoffs *z = &look->model->z;
    const double gates_share = z->rows[reuse->row].gmacs / z->rows[plain_row(look, reuse->row)].gmacs;
    const double whole = reuse->view.gmacs_per_pixel * (double)rect_area(reuse->view.all) * gates_share;
    reuse->mean_share += MEAN_GAIN * (fmin(sight->answer.gmacs / whole, 2) - reuse->mean_share);
}

// `wider` is the look with scratch for its region, and all the boxes that are to be followed.
static OfframpStatus answer(Reuse *reuse, const Look *look, const Look *wider, const ReuseTerms *terms,
                            Sight *sight) {
    Revision revision = {.view = &reuse->view, .old = &reuse->boxes, .region = wider->region};
    reuse->rest -= reuse->rest > 0;
    if (reuse->has_seen && row_will_do(reuse, look, terms)) {
        TRY(revise(reuse, wider, terms, &revision, sight));
        if (revision.verdict == REVISION_SURE)
            reuse->busy_frames = 0;
        reuse->rest = reuse->busy_frames / BUSY_FRAMES_PER_REST;
    }
    Finds whole = {0};
    const Finds *given = &revision.boxes;
    if (revision.verdict == REVISION_SURE && ++reuse->frames_since_whole < reuse->refresh_frames) {
        sight->row = reuse->row;
        TRY(tell_regions(look, &reuse->view, &revision.mosaic.layout, sight));
    } else {
        reuse->busy_frames = MIN(reuse->busy_frames + 1, LONGEST_REST * BUSY_FRAMES_PER_REST);
        TRY(look_afresh(reuse, wider, revision.verdict == REVISION_NONE ? NULL : given, &whole, sight));
        given = &whole;
    }
    trust_count(&reuse->trusts[reuse->row], given, given == &whole);
    note_cost(reuse, look, sight);
    TRY(tell(look, given, sight));
    return remember(reuse, given);
}

OfframpStatus reuse_look(Reuse *reuse, const Look *look, const ReuseTerms *terms, Sight *sight) {
    const double start = clock_ms();
    // A box that is left out of the answer still says where an object lies, and may move up into a later one.
    Region scratch = {0};
    Look wider = *look;
    wider.region = &scratch;
    wider.run.min_score = fminf(look->run.min_score, FOLLOWED_SCORE);
    wider.run.max_detections = MAX(run_limit(&look->run), run_limit(&(PipelineRun){0}));
    follow_setting(reuse, look, terms);
    wider.run.row = affordable_row(reuse, look, terms);
    *sight = (Sight){0};
    const OfframpStatus status = answer(reuse, look, &wider, terms, sight);
    region_free(&scratch);
    if (status != OFFRAMP_OK)
        reuse->row = NO_ROW;
    sight->has_reuse = true;
    sight->frames_since_whole = reuse->frames_since_whole;
    sight->answer.run_ms = clock_ms() - start - sight->answer.decode_ms;
    return status;
}
