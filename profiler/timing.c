#include "profiler/timing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "pipeline/sample.h"
#include "profiler/files.h"
#include "profiler/photo.h"

enum { WARM_UP_RUNS = 3, CALIBRATION_PHOTOS = 8, DEFAULT_MS = 1000, FEWEST_RUNS = 5, MOST_RUNS = 10000 };

typedef struct {
    Region *region;
    PipelineModel *model;
    const TimingRequest *request;
    OfframpImage images[TIMING_MAX_PHOTOS];
    int image_count;
    OfframpDecoder *decoder;
    OfframpCalibration *calibration;
    OfframpSession *session;
    OfframpRun run;
} Bench;

static OfframpStatus add_photo(Bench *bench, const Frame *frame) {
    const OfframpInput *input = &bench->request->input;
    const int size = input->size ? input->size : bench->model->z.exported_size;
    OfframpImage *image = &bench->images[bench->image_count++];
    TRY(offramp_decode(bench->decoder, frame->bytes, frame->size,
                       input->stretch ? frame_side_for_square(frame, size) : size, image));
    image->pixels = region_copy(bench->region, image->pixels, image->height * image->stride);
    return image->pixels ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus load_photos(Bench *bench) {
    TRY(offramp_decoder_create(&bench->decoder));
    Frame frame;
    if (!bench->request->photos) {
        size_t size;
        const void *bytes = sample_photo(&size);
        TRY(frame_probe(bytes, size, &frame));
        return add_photo(bench, &frame);
    }
    Strings paths = {0};
    TRY(list_images(bench->region, bench->request->photos, &paths));
    for (int i = 0; i < MIN(paths.count, TIMING_MAX_PHOTOS); i++) {
        TRY(photo_read(bench->region, paths.items[i], &frame));
        TRY(in_file(paths.items[i], add_photo(bench, &frame)));
    }
    return OFFRAMP_OK;
}

static OfframpStatus calibrate(Bench *bench) {
    TRY(offramp_calibration_create(bench->model->engine, &bench->calibration));
    for (int i = 0; i < MIN(bench->image_count, CALIBRATION_PHOTOS); i++)
        TRY(offramp_calibration_observe(bench->calibration, &bench->images[i], bench->request->input.size,
                                        bench->run.pool));
    return offramp_calibration_apply(bench->calibration);
}

// A profiled path keeps detections as a node would, by the common scale of scores.
static float engine_threshold(const PipelineModel *model, const TimingRequest *request) {
    const int size = request->input.size ? request->input.size : model->z.exported_size;
    for (int row = 0; row < model->z.count; row++) {
        const OfframpInput input = pipeline_model_input(model, row);
        if (model->z.rows[row].path.exit == request->exit + 1 && input.size == size &&
            input.precision == request->input.precision)
            return score_map_invert(&model->score_maps[row], request->min_score);
    }
    return request->min_score;
}

static OfframpStatus run_photo(Bench *bench, int photo, double *ms, int *detections) {
    OfframpDetections found;
    const double start = clock_ms();
    TRY(offramp_session_begin(bench->session, &bench->images[photo], &bench->request->input));
    TRY(offramp_session_run(bench->session, &bench->run, &found));
    *ms = clock_ms() - start;
    *detections = found.count;
    return OFFRAMP_OK;
}

// Plans every shape, and settles the number of runs.
static OfframpStatus warm_up(Bench *bench, Timing *timing) {
    const TimingRequest *request = bench->request;
    const int runs = request->input.stretch ? WARM_UP_RUNS : MAX(WARM_UP_RUNS, bench->image_count);
    double ms = 0;
    int detections;
    for (int i = 0; i < runs; i++)
        TRY(run_photo(bench, i % bench->image_count, &ms, &detections));
    const int for_a_second = (int)CLAMP(DEFAULT_MS / ms, FEWEST_RUNS, MOST_RUNS);
    timing->runs = request->runs ? request->runs : ROUND_UP(for_a_second, bench->image_count);
    timing->photos = MIN(bench->image_count, timing->runs);
    for (int i = 0; i < timing->photos; i++) {
        const OfframpImage *image = &bench->images[i];
        OfframpCost cost;
        TRY(offramp_model_cost(bench->model->engine, &request->input, image->width, image->height,
                               request->exit, &cost));
        timing->gmacs += (double)cost.macs * 1e-9 / timing->photos;
    }
    return OFFRAMP_OK;
}

static int compare_times(const void *a, const void *b) {
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static OfframpStatus time_runs(Bench *bench, Timing *timing) {
    const int runs = timing->runs;
    double *ms = REGION_NEW(bench->region, double, runs);
    if (!ms)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < runs; i++) {
        int detections;
        TRY(run_photo(bench, i % bench->image_count, &ms[i], &detections));
        timing->detections += (double)detections / runs;
    }
    qsort(ms, runs, sizeof *ms, compare_times);
    timing->min_ms = ms[0];
    timing->median_ms = (ms[(runs - 1) / 2] + ms[runs / 2]) / 2;
    timing->p90_ms = ms[runs * 9 / 10];
    return OFFRAMP_OK;
}

static OfframpStatus time_layers(Bench *bench, Timing *timing) {
    const int photos = bench->request->input.stretch ? bench->image_count : 1;
    double ms;
    int detections;
    TRY(run_photo(bench, 0, &ms, &detections));
    offramp_session_time_layers(bench->session, true);
    for (int i = 0; i < timing->runs; i++)
        TRY(run_photo(bench, i % photos, &ms, &detections));
    int capacity = 0;
    OfframpLayerTime step;
    for (int i = 0; offramp_session_layer_time(bench->session, i, &step); i++) {
        if (step.ms == 0) // It belongs to another exit.
            continue;
        TRY(array_make_room(bench->region, &timing->layers, timing->layer_count, &capacity,
                            sizeof(LayerTiming)));
        const LayerTiming layer = {region_string(bench->region, step.name),
                                   region_string(bench->region, step.kind), step.ms / timing->runs,
                                   (double)step.macs * 1e-9 / timing->runs};
        if (!layer.name || !layer.kind)
            return FAIL_NO_MEMORY();
        timing->layers[timing->layer_count++] = layer;
    }
    return OFFRAMP_OK;
}

static OfframpStatus measure(Bench *bench, Timing *timing) {
    const TimingRequest *request = bench->request;
    TRY(load_photos(bench));
    if (request->threads > 1)
        TRY(offramp_pool_create(request->threads, &bench->run.pool));
    timing->calibrated_here =
        request->input.precision == OFFRAMP_INT8 && !bench->model->info->precisions[OFFRAMP_INT8];
    if (timing->calibrated_here)
        TRY(calibrate(bench));
    TRY(pipeline_model_check_precision(bench->model, request->input.precision));
    TRY(offramp_session_create(bench->model->engine, &bench->session));
    TRY(warm_up(bench, timing));
    TRY(time_runs(bench, timing));
    return request->layers ? time_layers(bench, timing) : OFFRAMP_OK;
}

OfframpStatus timing_measure(Region *region, PipelineModel *model, const TimingRequest *request,
                             Timing *timing) {
    *timing = (Timing){0};
    Bench bench = {region, model, request,
                   .run = {.exit = request->exit, .min_score = engine_threshold(model, request)}};
    const OfframpStatus status = measure(&bench, timing);
    offramp_session_free(bench.session);
    offramp_calibration_free(bench.calibration);
    offramp_pool_free(bench.run.pool);
    offramp_decoder_free(bench.decoder);
    return status;
}
