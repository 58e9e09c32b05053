#include "pipeline/change.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "engine/vision/orientation.h"

// A sample differs if it is further off than a threshold, which follows the picture's contrast and noise.
#define LEAST_THRESHOLD 1
#define USUAL_THRESHOLD 5
#define MOST_THRESHOLD 12
#define CONTRAST_SHARE (1. / 20)
#define NOISE_FACTOR 5
// It is lower in the dark, where so is the contrast of any object.
enum { LEVELS_PER_THRESHOLD = 16 };
// Beside an edge, this share of its height is allowed too: key frames and trembling cameras move edges a
// little.
#define EDGE_SHARE (1. / 5)
// So many of nine samples must differ.
#define LEAST_COMPANY 3
// With this share of a plane's samples differing, no regions will be worth cutting.
#define EVERYWHERE_SHARE 0.4
enum { SURVEY_SAMPLES = 1024, GROUP_REACH = 2 };
enum { CHANGED = 1, GROUPED };

// The value below which `share` of a histogram's entries lie, taking each bin as evenly filled.
static double quantile(const int counts[256], int total, double share) {
    double wanted = share * total;
    int value = 0;
    for (; value < 255 && counts[value] < wanted; value++)
        wanted -= counts[value];
    return value + (counts[value] ? wanted / counts[value] : 0);
}

typedef struct {
    double contrast, noise;
} Survey;

// Noise is what differs between neighbours in the quieter part of the picture. Neither a change of light nor
// something that moves in it raises that.
static Survey survey(const ThumbnailPlane *seen, const ThumbnailPlane *now) {
    int levels[256] = {0}, jumps[256] = {0}, total = 0;
    const int step = MAX((int)sqrt((double)now->columns * now->rows / SURVEY_SAMPLES), 1);
    for (int y = step / 2; y < now->rows; y += step) {
        const uint8_t *a = seen->samples + y * seen->stride, *b = now->samples + y * now->stride;
        for (int x = 0; x + 2 < now->columns; x += step, total++) {
            levels[b[x]]++;
            jumps[MIN(abs((b[x] - a[x]) - (b[x + 2] - a[x + 2])), 255)]++;
        }
    }
    return (Survey){quantile(levels, total, 0.95) - quantile(levels, total, 0.05),
                    fmax(quantile(jumps, total, 0.4) - 0.5, 0)};
}

typedef struct {
    uint8_t dark, bright;
} Thresholds;

// How far past its threshold each sample is off. False if none is.
static bool find_excesses(const uint8_t *restrict a, const uint8_t *restrict b, Thresholds thresholds,
                          uint8_t *restrict excesses) {
    uint8_t any = 0;
    for (int lane = 0; lane < THUMBNAIL_LANES; lane++) {
        const uint8_t high = MAX(a[lane], b[lane]), low = MIN(a[lane], b[lane]), difference = high - low;
        const uint8_t by_light = low / LEVELS_PER_THRESHOLD + 1, raised = MAX(by_light, thresholds.dark);
        const uint8_t threshold = MIN(raised, thresholds.bright), top = MAX(difference, threshold);
        any |= excesses[lane] = top - threshold;
    }
    return any;
}

static int edge_at(const ThumbnailPlane *plane, int x, int y) {
    const uint8_t *at = plane->samples + y * plane->stride + x;
    const int across = MAX(abs(*at - at[-(x > 0)]), abs(*at - at[x + 1 < plane->columns]));
    const int above = y > 0 ? -plane->stride : 0, below = y + 1 < plane->rows ? plane->stride : 0;
    return MAX(across, MAX(abs(*at - at[above]), abs(*at - at[below])));
}

typedef struct {
    uint16_t x, y;
} Spot;

typedef struct {
    uint8_t *marks; // With a border of one sample.
    int stride;
    Spot *spots;
    int count, most;
} Differences;

static uint8_t *mark_at(const Differences *found, Spot spot) {
    return found->marks + (spot.y + 1) * found->stride + spot.x + 1;
}

// False if there are too many.
static bool list_differences(const ThumbnailPlane *seen, const ThumbnailPlane *now, Thresholds thresholds,
                             Differences *found) {
    for (int y = 0; y < now->rows; y++) {
        const uint8_t *a = seen->samples + y * seen->stride, *b = now->samples + y * now->stride;
        for (int first = 0; first < now->columns; first += THUMBNAIL_LANES) {
            uint8_t excesses[THUMBNAIL_LANES];
            if (!find_excesses(a + first, b + first, thresholds, excesses))
                continue;
            for (int x = first; x < first + THUMBNAIL_LANES; x++) {
                const int excess = excesses[x - first];
                if (excess == 0 || excess <= EDGE_SHARE * MIN(edge_at(seen, x, y), edge_at(now, x, y)))
                    continue;
                if (found->count == found->most)
                    return false;
                *mark_at(found, found->spots[found->count++] = (Spot){x, y}) = 1;
            }
        }
    }
    return true;
}

static bool has_company(const Differences *found, Spot spot) {
    const uint8_t *at = mark_at(found, spot);
    int count = 0;
    for (int y = -1; y <= 1; y++)
        count += at[y * found->stride - 1] + at[y * found->stride] + at[y * found->stride + 1];
    return count >= LEAST_COMPANY;
}

// Takes a stored sample to the cell that has its centre.
typedef struct {
    float origin, per_column, per_row;
} CellAxis;

static CellAxis cell_axis(const ThumbnailPlane *plane, bool follows_rows, bool reverses, int start,
                          int length, int source_length) {
    const float block = (float)(follows_rows ? plane->block_height : plane->block_width);
    const float step = (reverses ? -block : block) * (float)length / (float)source_length / CHANGE_SAMPLE_PX;
    const float origin = (float)(reverses ? start + length : start) / CHANGE_SAMPLE_PX + step / 2;
    return (CellAxis){origin, follows_rows ? 0 : step, follows_rows ? step : 0};
}

static int cell_on(CellAxis axis, Spot spot, int count) {
    return MIN((int)(axis.origin + axis.per_column * (float)spot.x + axis.per_row * (float)spot.y),
               count - 1);
}

static void mark_cells(const Differences *found, ThumbnailPlane *seen, const ThumbnailPlane *now,
                       const View *view, int orientation, Changes *changes) {
    const bool swapped = orientation_swaps_sides(orientation);
    const CellAxis across =
        cell_axis(now, swapped, orientation_reverses_right(orientation), view->picture.left,
                  rect_width(view->picture), rect_width(view->source));
    const CellAxis down = cell_axis(now, !swapped, orientation_reverses_down(orientation), view->picture.top,
                                    rect_height(view->picture), rect_height(view->source));
    for (const Spot *spot = found->spots; spot < found->spots + found->count; spot++) {
        if (!has_company(found, *spot))
            continue;
        const int x = cell_on(across, *spot, changes->columns), y = cell_on(down, *spot, changes->rows);
        changes->cells[y * changes->columns + x] = CHANGED;
        changes->count++;
        seen->samples[spot->y * seen->stride + spot->x] = now->samples[spot->y * now->stride + spot->x];
    }
}

OfframpStatus changes_find(Thumbnail *seen, const Thumbnail *now, const View *view, int orientation,
                           Region *region, Changes *changes) {
    *changes = (Changes){.columns = DIVIDE_UP(view->all.right, CHANGE_SAMPLE_PX),
                         .rows = DIVIDE_UP(view->all.bottom, CHANGE_SAMPLE_PX)};
    // A picture of a few samples cannot show a change that has company.
    changes->is_everywhere = MIN(now->planes[0].columns, now->planes[0].rows) < 3;
    if (!(changes->cells = region_alloc(region, (size_t)changes->rows, (size_t)changes->columns)))
        return FAIL_NO_MEMORY();
    double least = 0;
    for (int i = 0; i < 3 && !changes->is_everywhere; i++) {
        const ThumbnailPlane *plane = &now->planes[i];
        const Survey surveyed = survey(&seen->planes[i], plane);
        if (i == 0)
            least = CLAMP(surveyed.contrast * CONTRAST_SHARE, LEAST_THRESHOLD, USUAL_THRESHOLD);
        const double by_noise = fmin(surveyed.noise * NOISE_FACTOR, MOST_THRESHOLD);
        const Thresholds thresholds = {(uint8_t)lround(by_noise), (uint8_t)lround(fmax(by_noise, least))};
        Differences found = {.stride = plane->columns + 2,
                             .most = (int)(EVERYWHERE_SHARE * plane->columns * plane->rows) + 1};
        found.marks = region_alloc(region, (size_t)plane->rows + 2, (size_t)found.stride);
        found.spots = REGION_NEW(region, Spot, found.most);
        if (!found.marks || !found.spots)
            return FAIL_NO_MEMORY();
        changes->is_everywhere = !list_differences(&seen->planes[i], plane, thresholds, &found);
        if (!changes->is_everywhere)
            mark_cells(&found, &seen->planes[i], plane, view, orientation, changes);
    }
    return OFFRAMP_OK;
}

static Rect cells_of(const Changes *changes, Rect rect) {
    const Rect cells = {rect.left / CHANGE_SAMPLE_PX, rect.top / CHANGE_SAMPLE_PX,
                        DIVIDE_UP(rect.right, CHANGE_SAMPLE_PX), DIVIDE_UP(rect.bottom, CHANGE_SAMPLE_PX)};
    return rect_meet(cells, (Rect){0, 0, changes->columns, changes->rows});
}

bool changes_touch(const Changes *changes, Rect rect) {
    const Rect cells = cells_of(changes, rect);
    for (int y = cells.top; y < cells.bottom; y++)
        for (int x = cells.left; x < cells.right; x++)
            if (changes->cells[y * changes->columns + x])
                return true;
    return false;
}

static Rect flood(const Changes *changes, Spot first, Spot *stack) {
    Rect bounds = {first.x, first.y, first.x + 1, first.y + 1};
    changes->cells[first.y * changes->columns + first.x] = GROUPED;
    stack[0] = first;
    for (int count = 1; count > 0;) {
        const Spot spot = stack[--count];
        const Rect cell = {spot.x, spot.y, spot.x + 1, spot.y + 1};
        const Rect near =
            rect_meet(rect_grow(cell, GROUP_REACH), (Rect){0, 0, changes->columns, changes->rows});
        bounds = rect_join(bounds, cell);
        for (int y = near.top; y < near.bottom; y++)
            for (int x = near.left; x < near.right; x++)
                if (changes->cells[y * changes->columns + x] == CHANGED) {
                    changes->cells[y * changes->columns + x] = GROUPED;
                    stack[count++] = (Spot){x, y};
                }
    }
    return (Rect){bounds.left * CHANGE_SAMPLE_PX, bounds.top * CHANGE_SAMPLE_PX,
                  bounds.right * CHANGE_SAMPLE_PX, bounds.bottom * CHANGE_SAMPLE_PX};
}

OfframpStatus changes_group(const Changes *changes, Region *region, Rect *groups, int most, int *count) {
    Spot *stack = REGION_NEW(region, Spot, changes->count + 1);
    if (!stack)
        return FAIL_NO_MEMORY();
    *count = 0;
    const uint8_t *end = changes->cells + changes->rows * changes->columns;
    for (const uint8_t *at = changes->cells; (at = memchr(at, CHANGED, (size_t)(end - at)));) {
        if (*count == most) {
            *count = -1;
            break;
        }
        const int index = (int)(at - changes->cells);
        groups[(*count)++] =
            flood(changes, (Spot){index % changes->columns, index / changes->columns}, stack);
    }
    return OFFRAMP_OK;
}
