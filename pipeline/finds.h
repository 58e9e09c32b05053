// What canvases show, gathered into one answer.
#ifndef OFFRAMP_PIPELINE_FINDS_H
#define OFFRAMP_PIPELINE_FINDS_H

#include "pipeline/look.h"

// Boxes from this score on are followed, whatever score is asked for.
#define FOLLOWED_SCORE 0.25
#define CONFIDENT_SCORE 0.5
// Two boxes that overlap this much are of one object.
#define SAME_LIKENESS 0.5

enum { KEPT = -1 }; // In place of a patch, for a box from an earlier frame.

// A zeroed list is empty. It lives in the look's region.
typedef struct {
    Find *items;
    int count, capacity;
} Finds;

OfframpStatus finds_add(Finds *finds, Region *region, const Find *find);

// Paints a canvas, runs it on `run`, and adds what it shows to `finds` and its cost to the sight's. `decoded`
// is as for view_paint.
OfframpStatus finds_gather(const Look *look, PipelineRun run, const View *view, const OfframpImage *decoded,
                           const Layout *layout, Finds *finds, Sight *sight);

// By falling score.
void finds_sort(Finds *finds);

bool finds_are_alike(const Find *a, const Find *b, double least_likeness);

// The first from `least_score` on that is like `find`, or NULL.
const Find *finds_like(const Finds *finds, const Find *find, double least_score, double least_likeness);

// The first from `least_score` on that another patch gave for the same object, or NULL.
const Find *finds_twin(const Finds *finds, const Find *find, double least_score);

// How many of `finds`, from `least_score` on, have no followed box like them among `others`.
int finds_unmatched(const Finds *finds, double least_score, const Finds *others, double least_likeness);

// How many detections a run asks for.
int run_limit(const PipelineRun *run);

#endif
