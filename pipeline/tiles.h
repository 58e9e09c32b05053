// Seeing a frame at a larger size than any path's, by cutting it into overlapping tiles.
#ifndef OFFRAMP_PIPELINE_TILES_H
#define OFFRAMP_PIPELINE_TILES_H

#include "pipeline/look.h"

enum { MAX_TILES = 100 };

// Zeroed, if the frame needs none.
typedef struct {
    int side;           // The long side that the frame is seen at.
    double cost_factor; // Of all tiles, against the row's cost for the frame in one piece.
} Tiling;

// The tiles with which a row finds objects this tall, which may be NAN. If they would be too many, the
// failure says what is possible. A classifier gets none.
OfframpStatus tiles_plan(const PipelineModel *model, int row, const Frame *frame, double min_object_px,
                         Tiling *tiling);

// The most accurate plain row of the largest size, which needs the fewest tiles.
int tiles_row(const Tradeoffs *z);

// Looks at all of a frame, in tiles if it has a `tiled_side`.
OfframpStatus look_at_whole(const Look *look, Sight *sight);

#endif
