// Gates: whether a cheap path's answer will do. docs/cascades.md explains them.
#ifndef OFFRAMP_CONTROLLER_GATE_H
#define OFFRAMP_CONTROLLER_GATE_H

#include <stdbool.h>

// A detector's gate reads this many of the best boxes, down to this score on the path's own scale.
enum { GATE_BOXES = 100 };
#define GATE_LEAST_SCORE 0.03f
#define SURE_SCORE 0.5f

// What a detector's answer shows of how hard the frame is. Scores are summed unless the name says otherwise.
enum {
    SIGN_CONSTANT,
    SIGN_ROOT_OF_BEST, // The square root tells a hint of something from nothing at all.
    SIGN_SURE,
    SIGN_DOUBT, // Of score * (1 - score).
    SIGN_FAINT,
    SIGN_BEST_UNSURE,
    SIGN_SMALL,
    SIGN_ROOT_OF_DOUBT,
    SIGN_COUNT
};

// All that a gate sees of an answer.
typedef struct {
    float confidence;        // A classifier's.
    float signs[SIGN_COUNT]; // A detector's.
} Evidence;

typedef struct {
    bool reads_confidence;
    float weights[SIGN_COUNT]; // They predict what the cascade's last stage would add.
    float threshold;           // The confidence to exceed, or the most that the last stage may add.
} Gate;

// FlexDNN's Eq. 2, from the sum of p ln p over all classes: 1 for a certain answer, 0 for a uniform one.
float gate_confidence(double negative_entropy, int class_count);

// Starts from a zeroed Evidence. `side_px` is the root of the box's area, in the path's input.
void evidence_add_box(Evidence *evidence, float score, float side_px);
void evidence_finish_boxes(Evidence *evidence);

float gate_predict_gain(const Gate *gate, const Evidence *evidence);
bool gate_accepts(const Gate *gate, const Evidence *evidence);

#endif
