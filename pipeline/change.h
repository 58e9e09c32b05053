// Where a picture differs from what the model last saw there.
#ifndef OFFRAMP_PIPELINE_CHANGE_H
#define OFFRAMP_PIPELINE_CHANGE_H

#include "pipeline/thumbnail.h"
#include "pipeline/view.h"

// In pixels of the view. The smallest object that a model finds covers a few samples.
enum { CHANGE_SAMPLE_PX = 4 };

// A grid over the view, with a cell for each sample's width.
typedef struct {
    uint8_t *cells; // Not 0 where there is change.
    int columns, rows;
    int count;
    bool is_everywhere; // There was too much of it to go on marking.
} Changes;

// Compares two thumbnails that match. The samples that have changed are copied to `seen`, so the caller must
// look at them. The rest keep their values, which lets slow drift add up.
OfframpStatus changes_find(Thumbnail *seen, const Thumbnail *now, const View *view, int orientation,
                           Region *region, Changes *changes);

bool changes_touch(const Changes *changes, Rect rect);

// The bounds of each group of changed cells. `*count` is -1 if there are more than `most`.
OfframpStatus changes_group(const Changes *changes, Region *region, Rect *groups, int most, int *count);

#endif
