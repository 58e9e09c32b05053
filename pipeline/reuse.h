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

typedef struct {
    double model_stamp; // Boxes from a model with another are not kept.
    // The look's row is only what can be afforded, so a better one is kept for as long as it costs no more.
    bool row_is_allowance;
    // Regions may turn out to need a whole look too. Together they cost at most this share more than that.
    double spare_share;
} ReuseTerms;

#define NO_REUSE_TERMS ((ReuseTerms){.spare_share = 1})

// Answers the video's next frame, which must be a picture. Labels and scores must be as for the last. After a
// failure, nothing is reused.
OfframpStatus reuse_look(Reuse *reuse, const Look *look, const ReuseTerms *terms, Sight *sight);

#endif
