// A frame as the model sees it: scaled, and padded. Regions and tiles are both cut from a view.
#ifndef OFFRAMP_PIPELINE_VIEW_H
#define OFFRAMP_PIPELINE_VIEW_H

#include "pipeline/frame.h"
#include "pipeline/model.h"
#include "pipeline/rect.h"

typedef struct {
    Rect all;     // It starts at 0, 0.
    Rect picture; // Where the frame lies. The rest is padding.
    Rect source;  // The same in pixels of the whole frame.
    int multiple; // Of a canvas's sides. 0 if the model takes one shape only.
    uint8_t pad[3];
    double gmacs_per_pixel;
} View;

// The view that a plain row has of a frame. Its price takes a walk of the graph, and is filled in apart.
OfframpStatus view_of(const PipelineModel *model, int row, const Frame *frame, View *view);
OfframpStatus view_price(const PipelineModel *model, int row, const Frame *frame, View *view);

// The same frame with this long side, and no padding.
View view_resized(const View *view, int side);

// The largest canvas for a row, which is the only one if the model takes one shape.
OfframpStatus view_tile(const PipelineModel *model, int row, Rect *tile);

// The pixels of the view that a detection touches.
Rect view_rect_of(const View *view, const OfframpDetection *detection);

// The pixels of the whole frame that are nearest to part of the view. It is never empty.
Rect view_to_frame(const View *view, Rect rect);

// A part of a view, and where it goes on a canvas.
typedef struct {
    Rect from;
    int x, y;
} Patch;

typedef struct {
    int width, height;
    const Patch *patches;
    int count;
} Layout;

// Paints four bytes a pixel. `decoded` is the frame's pixels, at any scale, unless the frame is a picture.
void view_paint(const View *view, const Frame *frame, const OfframpImage *decoded, const Layout *layout,
                uint8_t *pixels);

// A detection on a canvas, taken back to the frame.
typedef struct {
    OfframpDetection detection;
    Rect rect;     // In the view.
    int patch;     // That has its centre.
    int clearance; // To the nearest side at which that patch cuts the frame. Negative if it runs over.
} Find;

// False if it lies on none of the frame.
bool view_find(const View *view, const Layout *layout, const OfframpDetection *on_canvas, Find *find);

// A box that comes this near to a cut may be of an object that goes on beyond it.
enum { CUT_CLEARANCE = 3 };

#endif
