// fail_allocations MODEL PATH...: loads the model and runs each path, round after round, with each allocation
// failing in turn. A step that fails is taken again, as a node would. A round's line has, between tabs, the
// failure's status and message, a digest of the results, and the mappings that were left.
#include <stdio.h>

#include "base/fail.h"
#include "pipeline/worker.h"
#include "tests/memory/allocator.h"

enum { WIDTH = 40, HEIGHT = 24 };

typedef struct {
    const char *file, *path;
    PipelineModel *model;
    PipelineWorker *worker;
    double digest;
    int failures;
} Round;

static OfframpStatus open_model(Round *round) {
    TRY(pipeline_model_open(round->file, NULL, &round->model));
    for (int row = 0; row < round->model->z.count; row++)
        round->digest += 1 + round->model->z.rows[row].gmacs;
    for (int i = 0; i < round->model->info->label_count; i++)
        round->digest += round->model->info->labels[i][0];
    return OFFRAMP_OK;
}

static OfframpStatus create_worker(Round *round) {
    return pipeline_worker_create(round->model, &round->worker);
}

static OfframpStatus run_path(Round *round) {
    uint8_t samples[WIDTH * HEIGHT];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        samples[i] = (uint8_t)(i * i);
    const YuvPlane plane = {.samples = samples, .stride = WIDTH};
    const Frame frame = frame_of_picture(
        &(YuvImage){.planes = {plane, plane, plane}, .width = WIDTH, .height = HEIGHT, .orientation = 1});
    PipelineRun run = {.min_score = 0};
    PipelineAnswer answer;
    TRY(tradeoffs_find(&round->model->z, round->path, &run.row));
    TRY(pipeline_run(round->worker, &frame, &run, &answer));
    if (answer.count == 0)
        return FAIL(OFFRAMP_INVALID, "%s found nothing to compare", round->path);
    for (int i = 0; i < answer.count; i++)
        round->digest += answer.detections[i].score + answer.detections[i].x_max;
    return OFFRAMP_OK;
}

static OfframpStatus persist(OfframpStatus step(Round *), Round *round) {
    const OfframpStatus status = step(round);
    if (status == OFFRAMP_OK)
        return OFFRAMP_OK;
    round->failures++;
    printf("%s\t%s\t", status == OFFRAMP_NO_MEMORY ? "no memory" : "other", offramp_error());
    return step(round);
}

static OfframpStatus play(Round *round, char **paths) {
    TRY(persist(open_model, round));
    TRY(persist(create_worker, round));
    while ((round->path = *paths++))
        TRY(persist(run_path, round));
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    setlinebuf(stdout);
    for (long passed = 0; passed == 0 || allocator_has_failed(); passed++) {
        Round round = {.file = argv[1]};
        allocator_fail_after(passed);
        const OfframpStatus status = play(&round, argv + 2);
        pipeline_worker_free(round.worker);
        pipeline_model_close(round.model);
        if (status != OFFRAMP_OK) {
            fprintf(stderr, "after allocation %ld had failed: %s\n", passed, offramp_error());
            return 1;
        }
        printf("%s%.17g\t%d\n", round.failures ? "" : "ok\t\t", round.digest, allocator_mappings());
    }
    return 0;
}
