// Running paths over a data set, one frame on each core, and judging their answers.
#ifndef OFFRAMP_PROFILER_SURVEY_H
#define OFFRAMP_PROFILER_SURVEY_H

#include "pipeline/model.h"
#include "profiler/accuracy.h"
#include "profiler/judge.h"
#include "profiler/progress.h"
#include "profiler/score_fit.h"

typedef struct {
    const PipelineModel *model;
    const Dataset *dataset;
    int row;       // The one row to run, or NO_ROW for all of Z.
    int reference; // The row whose answers stand in for labels, if the data has none.
    int threads;
    const Progress *progress;
    const char *stage;
} SurveyRequest;

typedef struct Survey Survey;

// The request's model and data set must outlive the survey.
OfframpStatus survey_run(const SurveyRequest *request, Survey **survey);
void survey_free(Survey *survey);

// Names what a row's accuracy measures and what it was measured on, as Z states them.
void survey_describe(const Survey *survey, Tradeoffs *z);

typedef struct {
    double accuracy; // By the survey's metric.
    Accuracy figures;
    ScoreMap worth; // See score_fit_worth.
    int images;
    // Means. The times are of what this row added to those before it, so they suit a survey of one row.
    double gmacs, ms, decode_ms;
} RowSummary;

// `class_voc_ap` is as in accuracy_compute.
OfframpStatus survey_summarise(const Survey *survey, int row, RowSummary *summary, double *class_voc_ap);

int survey_sample_count(const Survey *survey);
int survey_image_count(const Survey *survey); // Of the samples, those that could be read.

// NULL if the sample could not be read. Only a survey of all of Z has evidence.
const Outcome *survey_outcome(const Survey *survey, int sample, int row);

// The accuracy on these samples if each were answered by its own row. `maps` is by row, or NULL.
OfframpStatus survey_accuracy_of(const Survey *survey, const int *samples, const int *rows, int count,
                                 const ScoreMap *maps, double *accuracy);

#endif
