#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "engine/runtime/plan.h"
#include "engine/runtime/pool.h"
#include "engine/runtime/schedule.h"

// Enough for every size of a model with photos of the usual shapes. Another plan takes about a millisecond.
enum { MAX_PLANS = 32 };

struct Runner {
    Network *network;
    Plan *plans[MAX_PLANS]; // The current one, then the others from the most lately used.
    Pages arena;
    char *scratch;
    int32_t *lazy_cells;
    uint8_t *lazy_marks;
    int next_step;     // Where the segment that ran last was cancelled, or -1.
    OfframpPool *pool; // The last run's, for its lazy outputs.
    bool times_layers;
};

OfframpStatus runner_create(Network *network, Runner **runner) {
    *runner = calloc(1, sizeof **runner);
    if (!*runner)
        return FAIL_NO_MEMORY();
    (*runner)->network = network;
    return OFFRAMP_OK;
}

void runner_free(Runner *runner) {
    if (!runner)
        return;
    for (int i = 0; i < MAX_PLANS; i++)
        plan_free(runner->plans[i]);
    pages_free(&runner->arena);
    free(runner);
}

static bool plan_matches(const Runner *runner, const Plan *plan, OfframpPrecision precision,
                         const Shape *inputs) {
    for (int i = 0; i < runner->network->graph->input_count; i++)
        if (!shape_equal(&plan->shapes[i], &inputs[i]))
            return false;
    return plan->precision == precision;
}

static OfframpStatus make_current(Runner *runner, OfframpPrecision precision, const Shape *inputs) {
    Plan **plans = runner->plans;
    int index = 0;
    while (index < MAX_PLANS - 1 && plans[index] && !plan_matches(runner, plans[index], precision, inputs))
        index++;
    Plan *plan = plans[index];
    if (!plan || !plan_matches(runner, plan, precision, inputs)) {
        TRY(plan_create(runner->network, precision, inputs, &plan));
        plan_free(plans[index]);
    }
    memmove(plans + 1, plans, (size_t)index * sizeof(Plan *));
    plans[0] = plan;
    return OFFRAMP_OK;
}

OfframpStatus runner_begin(Runner *runner, OfframpPrecision precision, const Shape *inputs) {
    TRY(make_current(runner, precision, inputs));
    Plan *plan = runner->plans[0];
    const size_t list_bytes = plan->lazy_cells * sizeof(int32_t);
    TRY(pages_reserve(&runner->arena,
                      plan->arena_bytes + plan->scratch_bytes + list_bytes + plan->lazy_cells));
    plan_bind(plan, runner->arena.memory);
    runner->scratch = (char *)runner->arena.memory + plan->arena_bytes;
    runner->lazy_cells = (int32_t *)(runner->scratch + plan->scratch_bytes);
    runner->lazy_marks = (uint8_t *)runner->lazy_cells + list_bytes;
    runner->next_step = -1;
    for (int i = 0; i < plan->segment_count; i++)
        plan->segments[i].is_done = false;
    return OFFRAMP_OK;
}

uint8_t *runner_image(Runner *runner, ptrdiff_t *stride) {
    const Map *map = &runner->plans[0]->inputs[0].map;
    *stride = map->row_stride;
    return (uint8_t *)map->data;
}

Tensor runner_input(Runner *runner, int index) {
    return runner->plans[0]->inputs[index].tensor;
}

// Below this, sharing out a step costs more than it saves.
enum { SHARED_MACS = 200000 };

static void run_step(Runner *runner, Step *step, OfframpPool *pool) {
    const double start = runner->times_layers ? clock_ms() : 0;
    int64_t macs = step->macs;
    if (step->kind == STEP_CONV) {
        ConvJob *job = &step->job.conv;
        if (job->cells)
            macs = macs / job->out.height / job->out.width * job->count;
        if (macs < SHARED_MACS && job->filter->method != METHOD_DEPTHWISE)
            pool = NULL;
        if (job->padding)
            step->kernels->pad(job);
        pool_run(pool, step->kernel, job, schedule_conv(job, step->kernels, pool_threads(pool)),
                 runner->scratch);
    } else if (step->kind == STEP_ROWS) {
        pool_run(step->kernel == transpose_rows ? NULL : pool, step->kernel, &step->job, step->rows, NULL);
    } else {
        pool_run(pool, op_run_parts, &step->job.plain, op_part_count(&step->job.plain), NULL);
    }
    if (runner->times_layers) {
        step->total_ms += clock_ms() - start;
        step->total_macs += macs;
    }
}

static bool is_due(const Segment *segment, int exit) {
    return !segment->is_done && segment->lazy_output < 0 && segment->exits >> exit & 1;
}

// A cancelled segment goes on where it stopped, unless another has had its memory since.
static int first_step_due(const Runner *runner, const Segment *segment, bool runs_first) {
    const bool resumes =
        runs_first && runner->next_step >= segment->first && runner->next_step < segment->end;
    return resumes ? runner->next_step : segment->first;
}

static int64_t macs_due(const Runner *runner, int exit) {
    const Plan *plan = runner->plans[0];
    int64_t macs = 1;
    bool runs_first = true;
    for (const Segment *segment = plan->segments; segment < plan->segments + plan->segment_count; segment++) {
        if (!is_due(segment, exit))
            continue;
        for (int i = first_step_due(runner, segment, runs_first); i < segment->end; i++)
            macs += plan->steps[i]->macs;
        runs_first = false;
    }
    return macs;
}

static OfframpStatus run_segments(Runner *runner, const OfframpRun *run, OfframpPool *pool) {
    const Plan *plan = runner->plans[0];
    const float due = run->should_stop ? (float)macs_due(runner, run->exit) : 1;
    int64_t done = 0;
    for (Segment *segment = plan->segments; segment < plan->segments + plan->segment_count; segment++) {
        if (!is_due(segment, run->exit))
            continue;
        for (int i = first_step_due(runner, segment, true); i < segment->end; i++) {
            if (run->should_stop && run->should_stop(run->context, (float)done / due))
                return FAIL(OFFRAMP_CANCELLED, "the run was cancelled");
            run_step(runner, plan->steps[i], pool);
            done += plan->steps[i]->macs;
            runner->next_step = i + 1;
        }
        segment->is_done = true;
    }
    return OFFRAMP_OK;
}

OfframpStatus runner_compute(Runner *runner, const OfframpRun *run) {
    runner->pool = run->pool;
    OfframpPool *pool = pool_hold(run->pool, runner->plans[0]->scratch_bytes);
    const OfframpStatus status = run_segments(runner, run, pool);
    pool_release(pool);
    return status;
}

static int list_cells(const uint8_t *marks, int count, int32_t *cells) {
    int listed = 0;
    for (int first = 0; first < count; first += 8) {
        uint64_t eight = 1;
        if (first + 8 <= count)
            memcpy(&eight, marks + first, sizeof eight);
        for (int i = first; eight && i < MIN(count, first + 8); i++)
            if (marks[i])
                cells[listed++] = i;
    }
    return listed;
}

// Marks the input cells that a job's listed cells read.
static void mark_inputs(const ConvJob *job, uint8_t *marks) {
    const Window *window = &job->window;
    const int height = job->in.height, width = job->in.width;
    memset(marks, 0, (size_t)height * (size_t)width);
    for (int i = 0; i < job->count; i++) {
        const int top = job->cells[i] / width - window->pad_before[0],
                  left = job->cells[i] % width - window->pad_before[1];
        for (int y = top; y < top + window_span(window, 0); y += window->dilation[0])
            for (int x = left; x < left + window_span(window, 1); x += window->dilation[1])
                if (y >= 0 && y < height && x >= 0 && x < width)
                    marks[y * width + x] = 1;
    }
}

static void run_lazy_segment(Runner *runner, const Segment *segment, const uint8_t *marks) {
    Step *const *steps = runner->plans[0]->steps;
    int32_t *cells = runner->lazy_cells;
    for (int i = segment->end - 1; i >= segment->first; i--) {
        ConvJob *job = &steps[i]->job.conv;
        job->cells = cells;
        job->count = list_cells(marks, job->out.height * job->out.width, cells);
        if (!job->count)
            return;
        cells += job->count;
        if (i > segment->first)
            mark_inputs(job, runner->lazy_marks);
        marks = runner->lazy_marks;
    }
    runner->next_step = -1;
    OfframpPool *pool = pool_hold(runner->pool, 0);
    for (int i = segment->first; i < segment->end; i++)
        run_step(runner, steps[i], pool);
    pool_release(pool);
}

void runner_compute_cells(Runner *runner, int output, const uint8_t *cells) {
    const Plan *plan = runner->plans[0];
    for (int i = 0; i < plan->segment_count; i++)
        if (plan->segments[i].lazy_output == output)
            run_lazy_segment(runner, &plan->segments[i], cells);
}

int runner_mark_cells(Runner *runner, int output, int first, int count, float threshold, uint8_t *cells) {
    Map scores = runner->plans[0]->outputs[output].map;
    scores.data += (size_t)first * sizeof(float);
    scores.channels = count;
    return runner->network->tier->sets[OFFRAMP_FP32]->mark_cells(&scores, threshold, cells);
}

OfframpMap runner_map(const Runner *runner, int output) {
    const Map *map = &runner->plans[0]->outputs[output].map;
    return (OfframpMap){(const float *)map->data, map->height,         map->width, map->channels,
                        map->row_stride / 4,      map->cell_stride / 4};
}

Tensor runner_tensor(const Runner *runner, int output) {
    return runner->plans[0]->outputs[output].tensor;
}

static OfframpStatus observe_step(Runner *runner, Step *step, Ranges *ranges, OfframpPool *pool) {
    if (step->kind == STEP_CONV) {
        step->job.conv.cells = NULL;
        Step raw = *step;
        ConvJob *job = &raw.job.conv;
        const bool activates =
            job->residual.data ? job->rectifies_sum : job->activation.kind != ACTIVATION_NONE;
        job->rectifies_sum = false;
        job->activation.kind = job->residual.data ? job->activation.kind : ACTIVATION_NONE;
        if (activates && step->observed_map == &step->job.conv.out) {
            run_step(runner, &raw, pool);
            TRY(ranges_add(ranges, step->observed, STAGE_RAW, &job->out));
        }
    }
    run_step(runner, step, pool);
    return step->observed ? ranges_add(ranges, step->observed, STAGE_FINAL, step->observed_map) : OFFRAMP_OK;
}

OfframpStatus runner_observe(Runner *runner, Ranges *ranges, OfframpPool *pool) {
    const Plan *plan = runner->plans[0];
    OfframpStatus status = OFFRAMP_OK;
    pool = pool_hold(pool, plan->scratch_bytes);
    for (int i = 0; i < plan->step_count && status == OFFRAMP_OK; i++)
        status = observe_step(runner, plan->steps[i], ranges, pool);
    pool_release(pool);
    return status;
}

void runner_time_layers(Runner *runner, bool enabled) {
    runner->times_layers = enabled;
    for (int i = 0; runner->plans[0] && i < runner->plans[0]->step_count; i++) {
        runner->plans[0]->steps[i]->total_ms = 0;
        runner->plans[0]->steps[i]->total_macs = 0;
    }
}

bool runner_layer_time(const Runner *runner, int index, OfframpLayerTime *layer) {
    if (!runner->plans[0] || index < 0 || index >= runner->plans[0]->step_count)
        return false;
    const Step *step = runner->plans[0]->steps[index];
    *layer = (OfframpLayerTime){step->node ? step->node->name : "input", step->description, step->total_macs,
                                step->total_ms};
    return true;
}
