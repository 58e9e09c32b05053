#include "profiler/profile.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "pipeline/stored_profile.h"
#include "profiler/cascade_fit.h"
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

// `worth` is by row.
static OfframpStatus fill_plain_rows(Tradeoffs *z, const Survey *survey, ScoreMap *worth) {
    survey_describe(survey, z);
    for (int row = 0; row < z->count; row++) {
        RowSummary summary;
        TRY(survey_summarise(survey, row, &summary, NULL));
        z->rows[row].accuracy = summary.accuracy;
        z->rows[row].gmacs = summary.gmacs;
        worth[row] = summary.worth;
    }
    return OFFRAMP_OK;
}

static OfframpStatus learn_from(const Survey *survey, PipelineModel *model, const ProfileRequest *request,
                                Proposals *proposals) {
    ScoreMap worth[TRADEOFFS_MAX_ROWS] = {0};
    TRY(fill_plain_rows(&model->z, survey, worth));
    const int best = request->fit->labelled ? tradeoffs_best(&model->z) : reference_row(model);
    for (int row = 0; row < model->z.count; row++)
        model->score_maps[row] = score_fit_between(worth[row], worth[best]);
    const CascadeRequest cascades = {request->losses, request->loss_count, .holds_out = !request->test};
    TRY(cascades_propose(model, survey, &cascades, proposals));
    return request->test ? OFFRAMP_OK : cascades_admit(model, survey, model->score_maps, proposals);
}

static OfframpStatus measure_on(const Survey *survey, PipelineModel *model, const Proposals *proposals) {
    ScoreMap worth[TRADEOFFS_MAX_ROWS];
    TRY(fill_plain_rows(&model->z, survey, worth));
    return cascades_admit(model, survey, NULL, proposals);
}

static OfframpStatus survey_all(const PipelineModel *model, const ProfileRequest *request,
                                const Dataset *dataset, const char *stage, Survey **survey) {
    return survey_run(&(SurveyRequest){model, dataset, NO_ROW, reference_row(model), request->threads,
                                       request->progress, stage},
                      survey);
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

    Proposals proposals;
    Survey *survey;
    TRY(survey_all(model, request, request->fit, request->test ? "Fitting" : "Measuring", &survey));
    OfframpStatus status = learn_from(survey, model, request, &proposals);
    survey_free(survey);
    if (status == OFFRAMP_OK && request->test) {
        TRY(survey_all(model, request, request->test, "Measuring", &survey));
        status = measure_on(survey, model, &proposals);
        survey_free(survey);
    }
    TRY(status);
    return stored_profile_write(model);
}
