#include "pipeline/tiles.h"

#include <math.h>

#include "base/clock.h"
#include "base/fail.h"
#include "controller/ladder.h"
#include "pipeline/finds.h"

// An object that fits in the overlap is whole in some tile. A larger one is found on the next level, where
// the frame is this much smaller. The last level is one tile.
enum { OVERLAP_DIVISOR = 5, LEAST_OVERLAP = 32, LEVEL_STEP = 3 };
// Enlarging a frame adds no detail.
#define MOST_ENLARGEMENT 2.0
// Sorting out twins takes the square of their number.
enum { MOST_DETECTIONS = 10000 };

// The tiles along one side. They start on the model's grid, so each sees an object as its neighbour does.
typedef struct {
    int count, length, overlap;
    int step, last_start; // The last is in steps.
} Strip;

static Strip strip_over(int pixels, int longest_pixels, int multiple) {
    const int step = MAX(multiple, 1), side = DIVIDE_UP(pixels, step), longest = longest_pixels / step;
    const int overlap =
        MIN(DIVIDE_UP(MAX(longest_pixels / OVERLAP_DIVISOR, LEAST_OVERLAP), step), longest / 2);
    const int count = MAX(DIVIDE_UP(side - overlap, longest - overlap), 1);
    const int length = multiple ? DIVIDE_UP(side + (count - 1) * overlap, count) : longest;
    return (Strip){count, length * step, overlap * step, step, side - length};
}

static int strip_start(Strip strip, int index) {
    return index ? (int)((int64_t)strip.last_start * index / (strip.count - 1)) * strip.step : 0;
}

typedef struct {
    View view;
    Strip across, down;
} Level;

static Level level_at(const View *plain, Rect tile, int side) {
    const View view = view_resized(plain, side);
    return (Level){view, strip_over(view.all.right, tile.right, view.multiple),
                   strip_over(view.all.bottom, tile.bottom, view.multiple)};
}

// 0 after the last.
static int next_side(int side, Rect tile) {
    const int whole = MIN(tile.right, tile.bottom);
    return side > whole ? MAX(side / LEVEL_STEP, whole) : 0;
}

static int count_tiles(const View *plain, Rect tile, int side, double *pixels) {
    int count = 0;
    for (*pixels = 0; side; side = next_side(side, tile)) {
        const Level level = level_at(plain, tile, side);
        count += level.across.count * level.down.count;
        *pixels += (double)level.across.count * level.down.count * level.across.length * level.down.length;
    }
    return count;
}

OfframpStatus tiles_plan(const PipelineModel *model, int row, const Frame *frame, double min_object_px,
                         Tiling *tiling) {
    *tiling = (Tiling){0};
    const int long_side = MAX(frame->info.width, frame->info.height), size = model->z.rows[row].path.size;
    const double reach = FINDABLE_PX * long_side;
    if (!(size < reach / min_object_px) || model->info->task != OFFRAMP_DETECTOR)
        return OFFRAMP_OK;
    View plain;
    Rect tile;
    TRY(view_of(model, row, frame, &plain));
    TRY(view_tile(model, row, &tile));
    double least_px = fmax(min_object_px, FINDABLE_PX / MOST_ENLARGEMENT), pixels;
    while (count_tiles(&plain, tile, (int)ceil(reach / least_px), &pixels) > MAX_TILES)
        least_px = ceil(least_px * 1.01);
    if (least_px > min_object_px)
        return FAIL(
            OFFRAMP_IMPOSSIBLE,
            "min_object_px is %g, but in a frame %d px long no path finds objects under %.0f px, even in "
            "tiles; raise it, or send a crop",
            min_object_px, long_side, fmin(least_px, ceil(reach / size)));
    *tiling = (Tiling){(int)ceil(reach / min_object_px), pixels / (double)rect_area(plain.all)};
    return OFFRAMP_OK;
}

int tiles_row(const Tradeoffs *z) {
    int best = NO_ROW;
    for (int row = 0; row < z->count; row++) {
        if (z->rows[row].cascade || tradeoffs_is_spare(z, row))
            continue;
        const int lead = best == NO_ROW ? 1 : z->rows[row].path.size - z->rows[best].path.size;
        if (lead > 0 || (lead == 0 && tradeoffs_quality(z, row) > tradeoffs_quality(z, best)))
            best = row;
    }
    return best;
}

typedef struct {
    const Look *look;
    PipelineRun run;
    View finest;
    OfframpImage decoded;
    Finds finds;
    float
        settled_px; // In the frame. The levels so far have seen every object of this size whole, and better.
} Tiler;

// Keeps the boxes that no edge of the tile cuts, and gives each its place on the finest level.
static OfframpStatus run_tile(Tiler *tiler, const View *view, Rect from, Sight *sight) {
    const Layout layout = {rect_width(from), rect_height(from), &(Patch){.from = from}, 1};
    Finds *finds = &tiler->finds;
    int count = finds->count;
    TRY(finds_gather(tiler->look, tiler->run, view, &tiler->decoded, &layout, finds, sight));
    for (int i = count; i < finds->count; i++) {
        const OfframpDetection box = finds->items[i].detection;
        const float length = fmaxf(box.x_max - box.x_min, box.y_max - box.y_min);
        if (finds->items[i].clearance >= CUT_CLEARANCE && length > tiler->settled_px)
            finds->items[count++] = (Find){box, view_rect_of(&tiler->finest, &box), .patch = sight->tiles};
    }
    finds->count = count;
    sight->tiles++;
    return OFFRAMP_OK;
}

static OfframpStatus run_level(Tiler *tiler, const Level *level, Sight *sight) {
    for (int row = 0; row < level->down.count; row++)
        for (int column = 0; column < level->across.count; column++) {
            const int x = strip_start(level->across, column);
            const int y = strip_start(level->down, row);
            const Rect from = {x, y, x + level->across.length, y + level->down.length};
            TRY(run_tile(tiler, &level->view, from, sight));
        }
    const int whole_px = MIN(level->across.overlap, level->down.overlap) - 2 * CUT_CLEARANCE;
    tiler->settled_px =
        (float)whole_px * (float)rect_width(level->view.source) / (float)level->view.all.right;
    return OFFRAMP_OK;
}

// Of the boxes that several tiles give one object, the best stays.
static OfframpStatus merge(Tiler *tiler, Sight *sight) {
    Finds *finds = &tiler->finds, kept = {.items = finds->items};
    const int limit = MIN(MIN(run_limit(&tiler->run), MOST_DETECTIONS), finds->count);
    OfframpDetection *detections = REGION_NEW(tiler->look->region, OfframpDetection, limit);
    if (!detections)
        return FAIL_NO_MEMORY();
    finds_sort(finds);
    for (int i = 0; i < finds->count && kept.count < limit; i++)
        if (!finds_twin(&kept, &finds->items[i], 0)) {
            detections[kept.count] = finds->items[i].detection;
            kept.items[kept.count++] = finds->items[i];
        }
    sight->answer.detections = detections;
    sight->answer.count = kept.count;
    return OFFRAMP_OK;
}

static OfframpStatus run_tiles(const Look *look, OfframpDecoder *decoder, Sight *sight) {
    const Frame *frame = look->frame;
    Tiler tiler = {.look = look, .run = look->run};
    sight->row = tiler.run.row = plain_row(look, look->run.row);
    const double start = clock_ms(), cpu_start = clock_read_ms(CLOCK_THREAD_CPUTIME_ID);
    if (decoder)
        TRY(offramp_decode(decoder, frame->bytes, frame->size, look->tiled_side, &tiler.decoded));
    const double decoded = clock_ms();
    sight->answer = (PipelineAnswer){.decoded = true, .decode_ms = decoded - start};
    sight->answer.decode_cpu_ms = clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
    View plain;
    Rect tile;
    TRY(view_of(look->model, sight->row, frame, &plain));
    TRY(view_price(look->model, sight->row, frame, &plain));
    TRY(view_tile(look->model, sight->row, &tile));
    tiler.finest = view_resized(&plain, look->tiled_side);
    for (int side = look->tiled_side; side; side = next_side(side, tile)) {
        const Level level = level_at(&plain, tile, side);
        TRY(run_level(&tiler, &level, sight));
    }
    TRY(merge(&tiler, sight));
    sight->answer.run_ms = clock_ms() - decoded;
    return OFFRAMP_OK;
}

OfframpStatus look_at_whole(const Look *look, Sight *sight) {
    *sight = (Sight){0};
    if (!look->tiled_side) {
        PipelineRun run = look->run;
        const OfframpStatus status = look->glance(look->context, look->frame, &run, &sight->answer);
        sight->row = run.row;
        return status;
    }
    OfframpDecoder *decoder = NULL;
    if (look->frame->bytes)
        TRY(offramp_decoder_create(&decoder));
    const OfframpStatus status = run_tiles(look, decoder, sight);
    offramp_decoder_free(decoder);
    return status;
}
