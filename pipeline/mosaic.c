#include "pipeline/mosaic.h"

#include <math.h>

// The engine plans each shape of canvas once, and remembers a few dozen.
enum { WIDTH_STEP = 64, HEIGHT_STEP = 32 };
// The widths that are tried, against the side of a square that could hold the patches.
#define LEAST_WIDTH_SHARE 0.7
#define MOST_WIDTH_SHARE 1.5

static Rect on_grid(const View *view, Rect rect, int grid) {
    rect = rect_meet(rect, view->all);
    return (Rect){rect.left / grid * grid, rect.top / grid * grid, ROUND_UP(rect.right, grid),
                  ROUND_UP(rect.bottom, grid)};
}

static void remove_patch(Mosaic *mosaic, int index) {
    const int last = --mosaic->layout.count;
    mosaic->patches[index] = mosaic->patches[last];
    mosaic->cores[index] = mosaic->cores[last];
}

bool mosaic_add(Mosaic *mosaic, const View *view, Rect core, int context) {
    Rect from = on_grid(view, rect_grow(core, context), mosaic->grid);
    // Two become one where that costs no more.
    for (int i = 0; i < mosaic->layout.count; i++) {
        const Rect other = mosaic->patches[i].from;
        if (rect_area(rect_join(from, other)) > rect_area(from) + rect_area(other))
            continue;
        from = rect_join(from, other);
        core = rect_join(core, mosaic->cores[i]);
        remove_patch(mosaic, i);
        i = -1;
    }
    if (mosaic->layout.count == MOSAIC_MAX_PATCHES)
        return false;
    mosaic->cores[mosaic->layout.count] = core;
    mosaic->patches[mosaic->layout.count++].from = from;
    return true;
}

static Rect place_of(const Patch *patch) {
    return (Rect){patch->x, patch->y, patch->x + rect_width(patch->from),
                  patch->y + rect_height(patch->from)};
}

static bool is_free(const Patch *patches, int count, Rect place) {
    for (int i = 0; i < count; i++)
        if (rects_overlap(place_of(&patches[i]), place))
            return false;
    return true;
}

// Each goes as high as it can, and then as far left. Returns the height that they take.
static int place_all(Patch *patches, int count, int width) {
    int height = 0;
    for (int i = 0; i < count; i++) {
        Patch *patch = &patches[i], tried = *patch;
        patch->x = 0;
        patch->y = height;
        for (int beside = -1; beside < i; beside++) {
            tried.x = beside < 0 ? 0 : place_of(&patches[beside]).right;
            if (place_of(&tried).right > width)
                continue;
            for (int under = -1; under < i; under++) {
                tried.y = under < 0 ? 0 : place_of(&patches[under]).bottom;
                const bool is_better = tried.y < patch->y || (tried.y == patch->y && tried.x < patch->x);
                if (is_better && is_free(patches, i, place_of(&tried)))
                    *patch = tried;
            }
        }
        height = MAX(height, place_of(patch).bottom);
    }
    return height;
}

static void sort_tallest_first(Mosaic *mosaic) {
    for (int i = 1; i < mosaic->layout.count; i++) {
        const Patch patch = mosaic->patches[i];
        const Rect core = mosaic->cores[i];
        int place = i;
        for (; place > 0 && rect_height(mosaic->patches[place - 1].from) < rect_height(patch.from); place--) {
            mosaic->patches[place] = mosaic->patches[place - 1];
            mosaic->cores[place] = mosaic->cores[place - 1];
        }
        mosaic->patches[place] = patch;
        mosaic->cores[place] = core;
    }
}

bool mosaic_pack(Mosaic *mosaic, const View *view, int64_t most_pixels) {
    Layout *layout = &mosaic->layout;
    layout->patches = mosaic->patches;
    int widest = 0;
    int64_t area = 0, least = most_pixels + 1;
    for (int i = 0; i < layout->count; i++) {
        widest = MAX(widest, rect_width(mosaic->patches[i].from));
        area += rect_area(mosaic->patches[i].from);
    }
    if (area > most_pixels)
        return false;
    sort_tallest_first(mosaic);
    const int step = ROUND_UP(WIDTH_STEP, view->multiple);
    const int side = (int)sqrt((double)area),
              first = ROUND_UP(MAX(widest, (int)(side * LEAST_WIDTH_SHARE)), step);
    for (int width = first; width <= MIN(MAX(first + step, side * MOST_WIDTH_SHARE), MAX_PATH_SIZE);
         width += step) {
        const int needed = place_all(mosaic->patches, layout->count, width);
        const int height = ROUND_UP(needed, ROUND_UP(HEIGHT_STEP, view->multiple));
        if ((int64_t)width * height < least && height <= MAX_PATH_SIZE) {
            least = (int64_t)width * height;
            layout->width = width;
            layout->height = height;
        }
    }
    if (least > most_pixels)
        return false;
    place_all(mosaic->patches, layout->count, layout->width);
    return true;
}
