// Rectangles of whole pixels.
#ifndef OFFRAMP_PIPELINE_RECT_H
#define OFFRAMP_PIPELINE_RECT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/numbers.h"

// `right` and `bottom` are just outside it.
typedef struct {
    int left, top, right, bottom;
} Rect;

static inline int rect_width(Rect rect) {
    return MAX(rect.right - rect.left, 0);
}

static inline int rect_height(Rect rect) {
    return MAX(rect.bottom - rect.top, 0);
}

static inline int64_t rect_area(Rect rect) {
    return (int64_t)rect_width(rect) * rect_height(rect);
}

static inline Rect rect_meet(Rect a, Rect b) {
    return (Rect){MAX(a.left, b.left), MAX(a.top, b.top), MIN(a.right, b.right), MIN(a.bottom, b.bottom)};
}

static inline Rect rect_join(Rect a, Rect b) {
    return (Rect){MIN(a.left, b.left), MIN(a.top, b.top), MAX(a.right, b.right), MAX(a.bottom, b.bottom)};
}

static inline Rect rect_grow(Rect rect, int margin) {
    return (Rect){rect.left - margin, rect.top - margin, rect.right + margin, rect.bottom + margin};
}

static inline Rect rect_move(Rect rect, int x, int y) {
    return (Rect){rect.left + x, rect.top + y, rect.right + x, rect.bottom + y};
}

static inline bool rects_overlap(Rect a, Rect b) {
    return rect_area(rect_meet(a, b)) > 0;
}

// Intersection over union.
static inline double rects_likeness(Rect a, Rect b) {
    const int64_t shared = rect_area(rect_meet(a, b));
    return shared ? (double)shared / (double)(rect_area(a) + rect_area(b) - shared) : 0;
}

// The share of `part` that lies in `whole`.
static inline double rect_share_in(Rect part, Rect whole) {
    const int64_t shared = rect_area(rect_meet(part, whole));
    return shared ? (double)shared / (double)rect_area(part) : 0;
}

#endif
