#include "controller/gate.h"

#include <math.h>

#include "base/numbers.h"

#define FAINT_SCORE 0.2f
// A larger input finds more where objects are under four cells of the finest grid.
#define SMALL_PX 32.0f

float gate_confidence(double negative_entropy, int class_count) {
    return class_count > 1 ? (float)CLAMP(1 + negative_entropy / log(class_count), 0, 1) : 1;
}

void evidence_add_box(Evidence *evidence, float score, float side_px) {
    float *signs = evidence->signs;
    signs[SIGN_ROOT_OF_BEST] = fmaxf(signs[SIGN_ROOT_OF_BEST], sqrtf(score));
    signs[SIGN_DOUBT] += score * (1 - score);
    signs[SIGN_FAINT] += score < FAINT_SCORE ? score : 0;
    signs[SIGN_SMALL] += side_px < SMALL_PX ? score : 0;
    if (score >= SURE_SCORE)
        signs[SIGN_SURE] += score;
    else
        signs[SIGN_BEST_UNSURE] = fmaxf(signs[SIGN_BEST_UNSURE], score);
}

void evidence_finish_boxes(Evidence *evidence) {
    evidence->signs[SIGN_CONSTANT] = 1;
    evidence->signs[SIGN_ROOT_OF_DOUBT] = sqrtf(evidence->signs[SIGN_DOUBT]);
}

float gate_predict_gain(const Gate *gate, const Evidence *evidence) {
    double gain = 0;
    for (int i = 0; i < SIGN_COUNT; i++)
        gain += (double)gate->weights[i] * evidence->signs[i];
    return (float)gain;
}

bool gate_accepts(const Gate *gate, const Evidence *evidence) {
    return gate->reads_confidence ? evidence->confidence > gate->threshold
                                  : gate_predict_gain(gate, evidence) <= gate->threshold;
}
