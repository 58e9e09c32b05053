// Spending on each frame of a video only what has changed. docs/reuse.md explains the policy.
#ifndef OFFRAMP_PIPELINE_REUSE_H
#define OFFRAMP_PIPELINE_REUSE_H

#include "pipeline/look.h"

enum { DEFAULT_REFRESH_FRAMES = 50, MAX_REFRESH_FRAMES = 100000 };

// What one video's frames have shown so far. It belongs to one thread at a time.
typedef struct Reuse Reuse;

// At least one frame in `refresh_frames` is looked at whole.
OfframpStatus reuse_create(int refresh_frames, Reuse **reuse);
void reuse_free(Reuse *reuse);

// Where the look's row is only what can be afforded, a better one is kept for as long as it costs no more.
typedef enum { ROW_IS_WANTED, ROW_LIMITS_FRAME, ROW_LIMITS_MEAN } RowMeaning;

typedef struct {
    double model_stamp; // Boxes from a model with another are not kept.
    RowMeaning row_meaning;
    // Regions may turn out to need a whole look too. Together they cost at most this share more than that.
    double spare_share;
} ReuseTerms;

#define NO_REUSE_TERMS ((ReuseTerms){.spare_share = 1})

// Answers the video's next frame, which must be a picture. Labels and scores must be as for the last. After a
// failure, nothing is reused.
OfframpStatus reuse_look(Reuse *reuse, const Look *look, const ReuseTerms *terms, Sight *sight);

#endif
