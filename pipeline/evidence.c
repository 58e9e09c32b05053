#include "pipeline/evidence.h"

#include <math.h>

#include "base/numbers.h"

enum { DEFAULT_MAX_DETECTIONS = 300 };

static int limit_of(const OfframpRun *run) {
    return run->max_detections > 0 ? run->max_detections : DEFAULT_MAX_DETECTIONS;
}

OfframpRun evidence_widen(const OfframpModelInfo *model, OfframpRun run) {
    const bool classifies = model->task == OFFRAMP_CLASSIFIER;
    run.min_score = classifies ? 0 : fminf(run.min_score, GATE_LEAST_SCORE);
    run.max_detections = classifies ? model->label_count : MAX(limit_of(&run), GATE_BOXES);
    return run;
}

Evidence evidence_read(const OfframpModelInfo *model, const OfframpDetections *found, float scale) {
    const OfframpDetection *each = found->detections;
    if (model->task == OFFRAMP_CLASSIFIER) {
        double negative_entropy = 0;
        for (int i = 0; i < found->count && each[i].score > 0; i++)
            negative_entropy += each[i].score * log((double)each[i].score);
        // No class at all means that the scores were not numbers.
        return (Evidence){.confidence =
                              found->count ? gate_confidence(negative_entropy, model->label_count) : 0};
    }
    Evidence evidence = {0};
    for (int i = 0; i < MIN(found->count, GATE_BOXES) && each[i].score >= GATE_LEAST_SCORE; i++) {
        const float area = (each[i].x_max - each[i].x_min) * (each[i].y_max - each[i].y_min);
        evidence_add_box(&evidence, each[i].score, scale * sqrtf(area));
    }
    evidence_finish_boxes(&evidence);
    return evidence;
}

// Suppression only ever drops the weaker box, so this leaves what the run itself would have given.
void evidence_narrow(const OfframpRun *run, OfframpDetections *found) {
    found->count = MIN(found->count, limit_of(run));
    while (found->count > 0 && found->detections[found->count - 1].score < run->min_score)
        found->count--;
}
