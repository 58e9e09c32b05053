// Bringing the last frame's boxes up to date, by looking only where the picture has changed.
#ifndef OFFRAMP_PIPELINE_REVISION_H
#define OFFRAMP_PIPELINE_REVISION_H

#include "pipeline/change.h"
#include "pipeline/finds.h"
#include "pipeline/mosaic.h"

enum { MOST_GROUPS = 128 };

typedef enum {
    REVISION_NONE,    // There are no boxes.
    REVISION_DOUBTED, // The mosaic showed something that only the whole frame can settle.
    REVISION_SURE,
} Verdict;

typedef struct {
    const View *view;
    const Finds *old; // By falling score.
    Changes changes;
    bool is_wary; // Regions get more context, and less of what they show is taken on trust.
    Region *region;

    Rect groups[MOST_GROUPS]; // Of changed cells.
    int group_count;
    Mosaic mosaic;
    Finds boxes; // By falling score.
    Verdict verdict;
} Revision;

// Plans a mosaic of what has changed, and of each followed box that this touches. `*fits` is false if it
// would take more than `most_pixels`.
OfframpStatus revision_plan(Revision *revision, int64_t most_pixels, bool *fits);

// Puts together the old boxes that still stand and those that the mosaic showed.
OfframpStatus revision_merge(Revision *revision, const Finds *shown);

#endif
