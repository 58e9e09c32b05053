#include "profiler/profile.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "pipeline/stored_profile.h"
#include "profiler/sample_reader.h"
#include "profiler/survey.h"

typedef struct {
    OfframpCalibration *calibration;
    OfframpDecoder *decoder;
    OfframpPool *pool;
    SampleReader reader;
    Region scratch; // Of one sample.
} Calibrator;

static OfframpStatus decode_sample(Calibrator *calibrator, const Sample *sample, int size,
                                   OfframpImage *image) {
    region_free(&calibrator->scratch);
    Frame frame;
    TRY(sample_read(&calibrator->reader, &calibrator->scratch, sample, &frame));
    return in_file(sample->path, frame_to_image(&frame, frame_side_for_square(&frame, size),
                                                calibrator->decoder, &calibrator->scratch, image));
}

// The frames take turns with the sizes, because a layer's range depends on the size.
static OfframpStatus calibrate_with(Calibrator *calibrator, PipelineModel *model,
                                    const ProfileRequest *request) {
    TRY(offramp_calibration_create(model->engine, &calibrator->calibration));
    TRY(offramp_decoder_create(&calibrator->decoder));
    TRY(offramp_pool_create(request->threads, &calibrator->pool));
    const Dataset *dataset = request->fit;
    const int frames = MIN(request->calibration_frames, dataset->count * request->size_count);
    int observed = 0;
    request->progress->advance("Calibrating int8", 0, frames);
    for (int i = 0; i < frames; i++) {
        const int size = request->sizes[i % request->size_count];
        const Sample *sample = &dataset->samples[spread_index(i, frames, dataset->count)];
        OfframpImage image;
        // The survey reports images that cannot be read.
        if (decode_sample(calibrator, sample, size, &image) == OFFRAMP_OK) {
            TRY(offramp_calibration_observe(calibrator->calibration, &image, size, calibrator->pool));
            observed++;
        }
        request->progress->advance("Calibrating int8", i + 1, frames);
    }
    if (observed == 0)
        return FAIL(OFFRAMP_INVALID, "no image could be read to calibrate on: %s", offramp_error());
    return offramp_calibration_apply(calibrator->calibration);
}

static OfframpStatus calibrate(PipelineModel *model, const ProfileRequest *request) {
    Calibrator calibrator = {0};
    const OfframpStatus status = calibrate_with(&calibrator, model, request);
    sample_reader_close(&calibrator.reader);
    region_free(&calibrator.scratch);
    offramp_pool_free(calibrator.pool);
    offramp_decoder_free(calibrator.decoder);
    offramp_calibration_free(calibrator.calibration);
    return status;
}

// With no labels to say otherwise, the best path is the last exit at the finest precision, at the size
// nearest to the exported one.
static int reference_row(const PipelineModel *model) {
    const Tradeoffs *z = &model->z;
    int best = NO_ROW;
    for (int row = 0; row < z->count; row++)
        if (z->rows[row].path.exit == model->info->exit_count &&
            (best == NO_ROW || abs(z->rows[row].path.size - z->exported_size) <
                                   abs(z->rows[best].path.size - z->exported_size)))
            best = row;
    return best;
}

// Fills in Z from a data set and, if `maps` is not NULL, fits the score maps to it.
static OfframpStatus measure(PipelineModel *model, const ProfileRequest *request, const Dataset *dataset,
                             const char *stage, ScoreMap *maps) {
    Tradeoffs *z = &model->z;
    const SurveyRequest survey_request = {
        model, dataset, NO_ROW, reference_row(model), request->threads, request->progress, stage};
    Survey *survey;
    TRY(survey_run(&survey_request, &survey));
    survey_describe(survey, z);
    OfframpStatus status = OFFRAMP_OK;
    ScoreMap worth[TRADEOFFS_MAX_ROWS] = {0};
    for (int row = 0; row < z->count && status == OFFRAMP_OK; row++) {
        RowSummary summary;
        status = survey_summarise(survey, row, &summary, NULL);
        z->rows[row].accuracy = summary.accuracy;
        z->rows[row].gmacs = summary.gmacs;
        worth[row] = summary.worth;
    }
    survey_free(survey);
    TRY(status);
    const int best = dataset->labelled ? tradeoffs_best(z) : survey_request.reference;
    for (int row = 0; maps && row < z->count; row++)
        maps[row] = score_fit_between(worth[row], worth[best]);
    return OFFRAMP_OK;
}

OfframpStatus profile_model(PipelineModel *model, const ProfileRequest *request) {
    // Listing the paths first finds a size that the model cannot take before any long work.
    TRY(pipeline_model_list_paths(model, request->sizes, request->size_count, request->precisions));
    const bool calibrates = request->precisions[OFFRAMP_INT8] && request->calibration_frames > 0;
    for (int precision = 0; precision < OFFRAMP_PRECISION_COUNT; precision++)
        if (request->precisions[precision] && !(precision == OFFRAMP_INT8 && calibrates))
            TRY(pipeline_model_check_precision(model, precision));
    if (calibrates)
        TRY(calibrate(model, request));
    ScoreMap maps[TRADEOFFS_MAX_ROWS];
    TRY(measure(model, request, request->fit, request->test ? "Fitting scores" : "Measuring", maps));
    for (int row = 0; row < model->z.count; row++)
        model->score_maps[row] = maps[row];
    if (request->test)
        TRY(measure(model, request, request->test, "Measuring", NULL));
    return stored_profile_write(model);
}
