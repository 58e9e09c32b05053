#include "profiler/profile.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/cascades.h"
#include "cli/model.h"
#include "cli/output.h"
#include "profiler/cascade_fit.h"

enum { DEFAULT_CALIBRATION_FRAMES = 64, MAX_SIZES = 32 };
// Enough when accuracy comes from other images. A classifier's gates turn on its few mistakes.
enum { DETECTOR_FIT_IMAGES = 500, CLASSIFIER_FIT_IMAGES = 5000 };

#define DEFAULT_LOSSES "0,0.005,0.01,0.025,0.05,0.1"

typedef struct {
    DatasetRequest data, test;
    const char *output, *precisions, *sizes, *losses;
    int calibration_frames, limit;
} Settings;

typedef struct {
    Region region;
    PipelineModel *model;
    Dataset fit, test;
    int sizes[MAX_SIZES];
    double losses[MAX_CASCADES];
    ProfileRequest request;
} Job;

static OfframpStatus choose_precisions(Job *job, const char *list) {
    bool *chosen = job->request.precisions;
    if (!list) {
        memcpy(chosen, job->model->info->precisions, sizeof job->request.precisions);
        chosen[OFFRAMP_INT8] |= job->request.calibration_frames > 0;
        return OFFRAMP_OK;
    }
    char *rest = region_string(&job->region, list);
    if (!rest)
        return FAIL_NO_MEMORY();
    for (char *name; (name = strsep(&rest, ","));) {
        OfframpPrecision precision;
        TRY(precision_parse(trim(name), &precision));
        chosen[precision] = true;
    }
    return OFFRAMP_OK;
}

static OfframpStatus choose_sizes(Job *job, const char *list) {
    ProfileRequest *request = &job->request;
    request->sizes = list ? job->sizes : job->model->info->sizes;
    request->size_count = list ? 0 : job->model->info->size_count;
    if (!list)
        return OFFRAMP_OK;
    float numbers[MAX_SIZES];
    int count;
    TRY(options_numbers("sizes", list, MAX_SIZES, numbers, &count));
    bool chosen[MAX_PATH_SIZE + 1] = {false};
    for (int i = 0; i < count; i++) {
        if (numbers[i] < 1 || numbers[i] > MAX_PATH_SIZE || numbers[i] != floorf(numbers[i]))
            return FAIL(OFFRAMP_INVALID, "a size is a whole number from 1 to %d, not %g", MAX_PATH_SIZE,
                        numbers[i]);
        chosen[(int)numbers[i]] = true;
    }
    for (int size = 1; size <= MAX_PATH_SIZE; size++)
        if (chosen[size])
            job->sizes[request->size_count++] = size;
    return OFFRAMP_OK;
}

static OfframpStatus choose_losses(Job *job, const char *list) {
    float numbers[MAX_CASCADES];
    int *count = &job->request.loss_count;
    job->request.losses = job->losses;
    if (strcasecmp(list, "none") == 0)
        return OFFRAMP_OK;
    TRY(options_numbers("losses", list, MAX_CASCADES, numbers, count));
    for (int i = 0; i < *count; i++) {
        if (numbers[i] < 0 || numbers[i] >= 1)
            return FAIL(OFFRAMP_INVALID,
                        "a loss is an accuracy from 0 to under 1, such as 0.005 for half a point, not %g",
                        numbers[i]);
        int place = i;
        for (; place > 0 && job->losses[place - 1] > numbers[i]; place--)
            job->losses[place] = job->losses[place - 1];
        job->losses[place] = numbers[i];
    }
    return OFFRAMP_OK;
}

static void explain_no_cascade(const Job *job) {
    if (job->model->z.cascade_count > 0 || job->request.loss_count == 0)
        return;
    if (job->fit.count < LEAST_GATE_IMAGES)
        printf("\nThere are no cascades: gates need %d frames to be fitted on.\n", LEAST_GATE_IMAGES);
    else
        printf("\nNo cascade beats the plain paths on these frames.\n");
}

// Finding this out after the work would waste it.
static OfframpStatus check_writable(Region *region, const char *path) {
    const char *folder = path_parent(region, path);
    if (!folder)
        return FAIL_NO_MEMORY();
    if (path_is_folder(path))
        return FAIL(OFFRAMP_INVALID, "%s is a folder; --output names a file", path);
    return access(folder, W_OK) == 0 ? OFFRAMP_OK
                                     : FAIL(OFFRAMP_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

static OfframpStatus open_data(Job *job, Settings *settings) {
    settings->data.limit = settings->test.limit = settings->limit;
    settings->test.unlabelled = settings->data.unlabelled;
    if (settings->test.path) {
        const int enough =
            MAX(job->model->info->task == OFFRAMP_CLASSIFIER ? CLASSIFIER_FIT_IMAGES : DETECTOR_FIT_IMAGES,
                settings->calibration_frames);
        settings->data.limit = settings->limit ? MIN(settings->limit, enough) : enough;
        TRY(dataset_open(&settings->test, job->model->info, &job->test));
        job->request.test = &job->test;
    }
    TRY(dataset_open(&settings->data, job->model->info, &job->fit));
    job->request.fit = &job->fit;
    print_dataset_notes(job->request.test ? &job->test : &job->fit);
    return OFFRAMP_OK;
}

static OfframpStatus profile(Job *job, const CommonOptions *common, Settings *settings) {
    TRY(check_writable(&job->region, settings->output));
    TRY(cli_open_model(common, NULL, &job->model));
    cli_print_assumptions(job->model);
    job->request = (ProfileRequest){.calibration_frames = settings->calibration_frames,
                                    .threads = options_threads(common),
                                    .progress = &terminal_progress};
    TRY(choose_precisions(job, settings->precisions));
    TRY(choose_sizes(job, settings->sizes));
    TRY(choose_losses(job, settings->losses));
    TRY(open_data(job, settings));
    TRY(profile_model(job->model, &job->request));
    print_tradeoffs(&job->model->z);
    print_cascades(&job->model->z);
    explain_no_cascade(job);
    return offramp_model_save(job->model->engine, settings->output, OFFRAMP_SAVE_LINKED);
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    Settings settings = {.data.use = DATASET_TO_FIT,
                         .test.use = DATASET_TO_TEST,
                         .losses = DEFAULT_LOSSES,
                         .calibration_frames = DEFAULT_CALIBRATION_FRAMES};
    const Option options[] = {
        {"data", "DIR|VIDEO", "Frames to calibrate and fit on, with or without labels",
         .text = &settings.data.path, .required = true},
        {"output", "FILE", "Where to write the model with its Z", .text = &settings.output, .required = true},
        {"test", "DIR|VIDEO", "Measure accuracy on these frames, not on --data", .text = &settings.test.path},
        {"precisions", "A,B", "Of fp32, bf16 and int8 (default: all that this CPU runs)",
         .text = &settings.precisions},
        {"sizes", "N,N", "Long sides (default: the model's)", .text = &settings.sizes},
        {"losses", "A,B|none", "Accuracies that cascades may give up (default: " DEFAULT_LOSSES ")",
         .text = &settings.losses},
        {"calibration-frames", "N", "Frames to calibrate int8 on; 0 keeps the model's own (default: 64)",
         .integer = &settings.calibration_frames, .max = INT_MAX},
        {"limit", "N", "Use only N images of each set, evenly spread (default: all, or 500 of videos)",
         .integer = &settings.limit, .min = 1, .max = INT_MAX},
        {"unlabelled", NULL, "Ignore any labels, and measure agreement with the best path",
         .flag = &settings.data.unlabelled},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    Job job = {0};
    const OfframpStatus status = profile(&job, &common, &settings);
    dataset_free(&job.fit);
    dataset_free(&job.test);
    pipeline_model_close(job.model);
    region_free(&job.region);
    return status;
}

const Command profile_command = {"profile", NULL,
                                 "Calibrate int8 and measure every path, to give a model its Z", run};
