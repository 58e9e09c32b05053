// Drives the library's public interface for drivers.py, on one image from standard input: its width and
// height as int32, then its pixels.
//
//   run_model [-l LABEL]... [-c CHANNELS] [-m MEAN] [-s STD] [-n IOU] [-t THREADS] [-u] [-w] MODEL [STEP]...
//
//   begin=PRECISION,SIZE,STRETCH   run=EXIT,MIN_SCORE,MAX_DETECTIONS,CANCEL_EVERY   cost=SIZE,EXIT
//   calibrate=SIZE                 save=MODE,PATH
//
// Each line that it prints is a word and its values.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/offramp.h"

enum { MAX_LABELS = 128, MAX_NUMBERS = 4 };

typedef struct {
    OfframpModel *model;
    OfframpSession *session;
    OfframpPool *pool;
    OfframpImage image;
    int cancel_every, steps;
} Job;

// Gives what follows the numbers.
static const char *read_numbers(const char *text, float numbers[MAX_NUMBERS], int count) {
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtof(text, &end);
        text = end + (*end == ',');
    }
    return text;
}

static void describe(const OfframpModelInfo *info) {
    printf("task %d\nfamily %s\nassumptions %s\n", info->task, info->family, info->assumptions);
    printf("input %d %d\nexits %d\nint8 %d\n", info->width, info->height, info->exit_count,
           info->precisions[OFFRAMP_INT8]);
    printf("all_parameters %lld\n", (long long)info->parameters);
    for (int i = 0; i < info->size_count; i++)
        printf("size %d\n", info->sizes[i]);
    for (int i = 0; i < info->label_count; i++)
        printf("label %s\n", info->labels[i]);
}

static bool should_stop(void *context, float progress) {
    Job *job = context;
    (void)progress;
    return job->cancel_every && ++job->steps % (job->cancel_every + 1) == 0;
}

static OfframpStatus run(Job *job, const float *numbers) {
    const OfframpRun request = {(int)numbers[0], numbers[1], (int)numbers[2], job->pool, should_stop, job};
    job->cancel_every = (int)numbers[3];
    OfframpDetections found;
    OfframpStatus status;
    while ((status = offramp_session_run(job->session, &request, &found)) == OFFRAMP_CANCELLED)
        printf("cancelled 1\n");
    printf("run");
    for (int i = 0; i < found.count; i++) {
        const OfframpDetection *one = &found.detections[i];
        printf(" %.9g %.9g %.9g %.9g %.9g %d", one->x_min, one->y_min, one->x_max, one->y_max, one->score,
               one->class_id);
    }
    printf("\n");
    return status;
}

static OfframpStatus calibrate(const Job *job, int size) {
    OfframpCalibration *calibration;
    OfframpStatus status = offramp_calibration_create(job->model, &calibration);
    if (status == OFFRAMP_OK)
        status = offramp_calibration_observe(calibration, &job->image, size, job->pool);
    if (status == OFFRAMP_OK)
        status = offramp_calibration_apply(calibration);
    offramp_calibration_free(calibration);
    return status;
}

static OfframpStatus print_cost(const Job *job, int size, int exit) {
    OfframpCost cost = {0};
    const OfframpStatus status = offramp_model_cost(job->model, &(OfframpInput){.size = size},
                                                    job->image.width, job->image.height, exit, &cost);
    printf("macs %lld\nparameters %lld\n", (long long)cost.macs, (long long)cost.parameters);
    return status;
}

static OfframpStatus take_step(Job *job, const char *step) {
    const bool saves = !strncmp(step, "save", 4);
    float numbers[MAX_NUMBERS];
    const char *rest = read_numbers(strchr(step, '=') + 1, numbers, saves ? 1 : MAX_NUMBERS);
    if (saves)
        return offramp_model_save(job->model, rest, (OfframpSaveMode)numbers[0]);
    if (!strncmp(step, "calibrate", 9))
        return calibrate(job, (int)numbers[0]);
    if (!strncmp(step, "cost", 4))
        return print_cost(job, (int)numbers[0], (int)numbers[1]);
    const OfframpStatus status =
        job->session ? OFFRAMP_OK : offramp_session_create(job->model, &job->session);
    if (status != OFFRAMP_OK)
        return status;
    if (!strncmp(step, "run", 3))
        return run(job, numbers);
    const OfframpInput input = {(OfframpPrecision)numbers[0], (int)numbers[1], numbers[2] != 0};
    return offramp_session_begin(job->session, &job->image, &input);
}

static uint8_t *read_image(OfframpImage *image) {
    int32_t sides[2];
    if (fread(sides, sizeof sides, 1, stdin) != 1)
        return NULL;
    const size_t count = (size_t)sides[0] * (size_t)sides[1];
    uint8_t *pixels = calloc(count, 4);
    if (pixels && fread(pixels, 4, count, stdin) == count)
        *image = (OfframpImage){pixels, sides[0], sides[1], 4 * (ptrdiff_t)sides[0]};
    return pixels;
}

int main(int argc, char **argv) {
    const char *labels[MAX_LABELS];
    float mean[MAX_NUMBERS], std[MAX_NUMBERS], threads[MAX_NUMBERS] = {1};
    OfframpModelOptions options = {0};
    for (int option; (option = getopt(argc, argv, "l:c:m:s:n:t:uw")) != -1;) {
        if (option == 'l' && options.label_count < MAX_LABELS) {
            labels[options.label_count++] = optarg;
            options.labels = labels;
        }
        if (option == 'm' || option == 's' || option == 't')
            read_numbers(optarg, option == 'm' ? mean : option == 's' ? std : threads, 3);
        options.mean = option == 'm' ? mean : options.mean;
        options.std = option == 's' ? std : options.std;
        options.channels = option == 'c' ? optarg : options.channels;
        options.nms_iou = option == 'n' ? strtof(optarg, NULL) : options.nms_iou;
        options.allow_unknown_head |= option == 'u';
        options.whole_graph |= option == 'w';
    }
    Job job = {0};
    uint8_t *pixels = read_image(&job.image);
    OfframpStatus status = offramp_pool_create((int)threads[0], &job.pool);
    if (status == OFFRAMP_OK)
        status = offramp_model_open(optind < argc ? argv[optind] : "", &options, &job.model);
    if (status == OFFRAMP_OK)
        describe(offramp_model_info(job.model));
    for (int i = optind + 1; i < argc && status == OFFRAMP_OK; i++)
        status = take_step(&job, argv[i]);
    if (status != OFFRAMP_OK)
        fprintf(stderr, "error: %s\n", offramp_error());
    offramp_session_free(job.session);
    offramp_model_close(job.model);
    offramp_pool_free(job.pool);
    free(pixels);
    // The sanitizers exit with 1.
    return status == OFFRAMP_OK ? 0 : 2;
}
