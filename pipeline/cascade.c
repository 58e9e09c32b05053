#include "pipeline/cascade.h"

#include "base/fail.h"

static OfframpStatus gmacs_through(CascadeWalk *walk, const Frame *frame, int stage, double *gmacs) {
    const Tradeoffs *z = &walk->model->z;
    return known_cost_gmacs(&walk->costs[z->rows[walk->row].cascade - 1][stage], walk->model,
                            tradeoffs_cascade(z, walk->row)->stages, stage + 1, frame->info.width,
                            frame->info.height, gmacs);
}

static bool tell_progress(void *context, float stage_progress) {
    CascadeWalk *walk = context;
    walk->reached = walk->stage_from + stage_progress * (walk->stage_to - walk->stage_from);
    const double whole = walk->worst - walk->call_from;
    return walk->run->should_stop(walk->run->context,
                                  whole > 0 ? (float)((walk->reached - walk->call_from) / whole) : 1);
}

static OfframpStatus run_stage(CascadeWalk *walk, PipelineWorker *worker, const Frame *frame,
                               const Cascade *cascade, PipelineAnswer *answer) {
    PipelineRun run = *walk->run;
    run.row = cascade->stages[walk->stage].row;
    run.wants_evidence = walk->stage < cascade->count - 1;
    if (run.should_stop) {
        walk->stage_from = walk->reached;
        TRY(gmacs_through(walk, frame, walk->stage, &walk->stage_to));
        TRY(gmacs_through(walk, frame, cascade->count - 1, &walk->worst));
        run.should_stop = tell_progress;
        run.context = walk;
    }
    const PipelineAnswer before = *answer;
    const OfframpStatus status = pipeline_run_again(worker, &run, answer);
    answer->decode_ms += before.decode_ms;
    answer->decode_cpu_ms += before.decode_cpu_ms;
    answer->run_ms += before.run_ms;
    return status;
}

OfframpStatus cascade_run(CascadeWalk *walk, PipelineWorker *worker, const Frame *frame,
                          const PipelineRun *run, PipelineAnswer *answer) {
    const Tradeoffs *z = &walk->model->z;
    const Cascade *cascade = tradeoffs_cascade(z, run->row);
    if (!walk->is_interrupted || walk->row != run->row) {
        walk->stage = 0;
        walk->reached = 0;
    }
    walk->is_interrupted = false;
    walk->row = run->row;
    walk->run = run;
    walk->call_from = walk->reached;
    for (;; walk->stage++) {
        const OfframpStatus status = run_stage(walk, worker, frame, cascade, answer);
        if (status == OFFRAMP_CANCELLED) {
            walk->is_interrupted = true;
            walk->in_hand.gmacs = walk->reached;
            answer->gmacs = walk->worst;
        }
        TRY(status);
        const Stage *stage = &cascade->stages[walk->stage];
        if (walk->stage == cascade->count - 1 || gate_accepts(&stage->gate, &answer->evidence)) {
            answer->stage = z->rows[stage->row].id;
            return gmacs_through(walk, frame, walk->stage, &answer->gmacs);
        }
        walk->in_hand = (PipelineAnswer){answer->detections, answer->count, .decoded = true};
        walk->reached = walk->stage_to;
    }
}

int cascade_row_in_hand(const CascadeWalk *walk) {
    if (!walk->is_interrupted || walk->stage == 0)
        return NO_ROW;
    return tradeoffs_cascade(&walk->model->z, walk->row)->stages[walk->stage - 1].row;
}
