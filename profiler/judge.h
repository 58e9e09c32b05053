// Running paths on one image of a data set, and matching their answers to its truths.
#ifndef OFFRAMP_PROFILER_JUDGE_H
#define OFFRAMP_PROFILER_JUDGE_H

#include "pipeline/worker.h"
#include "profiler/matching.h"
#include "profiler/sample_reader.h"

typedef struct {
    Match *matches;
    int count;
    float gmacs, run_ms, decode_ms;
    Evidence evidence;
} Outcome;

typedef struct {
    Truth *truths; // In the image's pixels.
    int truth_count;
    Outcome *outcomes; // One for each of the judge's rows. NULL if the image could not be read.
} Verdict;

// One thread's.
typedef struct {
    const PipelineModel *model;
    const Dataset *dataset;
    const int *rows; // In the order of running. If the data has no labels, the first gives the truths.
    int row_count;
    bool keeps_evidence;
    Region region; // Holds the verdicts' parts.
    SampleReader reader;
} Judge;

// An image that cannot be used is no failure: its verdict has no outcomes, and offramp_error() has the cause.
OfframpStatus judge_sample(Judge *judge, PipelineWorker *worker, const Sample *sample, Verdict *verdict);

#endif
