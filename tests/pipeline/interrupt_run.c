// interrupt_run MODEL PATH IMAGE: stops a run at each of its steps in turn. Each line has the progress, the
// path and number of boxes from leaving there, and the same from going on.
#include <stdio.h>

#include "base/fail.h"
#include "pipeline/worker.h"
#include "profiler/photo.h"

typedef struct {
    int steps_left;
    float progress;
} Countdown;

static bool count_down(void *context, float progress) {
    Countdown *countdown = context;
    countdown->progress = progress;
    return countdown->steps_left-- == 0;
}

static OfframpStatus interrupt_each_step(const PipelineModel *model, PipelineWorker *worker,
                                         const Frame *frame, int row) {
    for (int step = 0;; step++) {
        Countdown countdown = {.steps_left = step};
        const PipelineRun run = {row, DEFAULT_MIN_SCORE, .should_stop = count_down, .context = &countdown};
        PipelineAnswer answer;
        const OfframpStatus status = pipeline_run(worker, frame, &run, &answer);
        if (status != OFFRAMP_CANCELLED)
            return status;
        const int passed = pipeline_passed_exit(worker);
        if (passed != NO_ROW)
            TRY(pipeline_run_again(worker, &(PipelineRun){passed, .min_score = DEFAULT_MIN_SCORE}, &answer));
        printf("%f %s %d ", countdown.progress, passed == NO_ROW ? "none" : model->z.rows[passed].id,
               answer.count);
        TRY(pipeline_run_again(worker, &run, &answer));
        printf("%s %d\n", answer.stage ? answer.stage : model->z.rows[row].id, answer.count);
    }
}

static OfframpStatus drive(char **arguments, Region *region, PipelineModel **model, PipelineWorker **worker) {
    int row;
    Frame frame;
    TRY(pipeline_model_open(arguments[0], NULL, model));
    TRY(tradeoffs_find(&(*model)->z, arguments[1], &row));
    TRY(photo_read(region, arguments[2], &frame));
    TRY(pipeline_worker_create(*model, worker));
    return interrupt_each_step(*model, *worker, &frame, row);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    Region region = {0};
    PipelineModel *model = NULL;
    PipelineWorker *worker = NULL;
    const OfframpStatus status = drive(argv + 1, &region, &model, &worker);
    if (status != OFFRAMP_OK)
        fprintf(stderr, "%s\n", offramp_error());
    pipeline_worker_free(worker);
    pipeline_model_close(model);
    region_free(&region);
    return status != OFFRAMP_OK;
}
