#include "profiler/matching.h"

#include <math.h>
#include <string.h>

#define LEAST_OVERLAP 0.5
#define COCO_OVERLAP_STEP 0.05

static double area(const OfframpDetection *box) {
    return ((double)box->x_max - box->x_min) * ((double)box->y_max - box->y_min);
}

// Intersection over union or, for a crowd, the share of the detection that lies inside it. 0 across classes.
static double overlap(const OfframpDetection *found, const Truth *truth) {
    const OfframpDetection *real = &truth->object;
    if (found->class_id != real->class_id)
        return 0;
    const double width = (double)fminf(found->x_max, real->x_max) - fmaxf(found->x_min, real->x_min);
    const double height = (double)fminf(found->y_max, real->y_max) - fmaxf(found->y_min, real->y_min);
    if (width <= 0 || height <= 0)
        return 0;
    const double shared = width * height;
    return shared / (truth->crowd ? area(found) : area(found) + area(real) - shared);
}

// The devkit takes the truth that overlaps most, even if a better-scored detection already has it. False if
// none overlaps enough for any rule.
static bool match_voc(const OfframpDetection *found, const Truth *truths, int count, uint16_t *taken,
                      Match *match) {
    const uint16_t rule = 1 << VOC_RULE;
    int best = -1;
    double most = 0;
    bool in_crowd = false;
    for (int i = 0; i < count; i++) {
        const double amount = overlap(found, &truths[i]);
        if (truths[i].crowd) {
            in_crowd |= amount >= LEAST_OVERLAP;
        } else if (amount >= LEAST_OVERLAP && amount > most) {
            most = amount;
            best = i;
        }
    }
    if (best < 0 ? in_crowd : truths[best].ignored)
        match->ignored |= rule;
    if (best >= 0 && !(taken[best] & rule)) {
        taken[best] |= rule;
        match->worth = truths[best].object.score;
        match->right |= rule & ~match->ignored;
    }
    return best >= 0 || in_crowd;
}

// COCO takes the free truth that overlaps most, and an ignored one only when no other will do.
static void match_coco(const OfframpDetection *found, const Truth *truths, int count, int step,
                       uint16_t *taken, Match *match) {
    const uint16_t rule = 1 << step;
    for (int ignored = 0; ignored < 2; ignored++) {
        int best = -1;
        double most = LEAST_OVERLAP + step * COCO_OVERLAP_STEP;
        for (int i = 0; i < count; i++) {
            if (truths[i].ignored != ignored || (taken[i] & rule && !truths[i].crowd))
                continue;
            const double amount = overlap(found, &truths[i]);
            if (amount >= most) {
                most = amount;
                best = i;
            }
        }
        if (best >= 0) {
            taken[best] |= rule;
            *(ignored ? &match->ignored : &match->right) |= rule;
            return;
        }
    }
}

void match_detections(const OfframpDetection *detections, int count, const Truth *truths, int truth_count,
                      uint16_t *taken, Match *matches) {
    memset(taken, 0, sizeof *taken * truth_count);
    for (int i = 0; i < count; i++) {
        matches[i] = (Match){.score = detections[i].score, .class_id = detections[i].class_id};
        if (match_voc(&detections[i], truths, truth_count, taken, &matches[i]))
            for (int step = 0; step < COCO_RULES; step++)
                match_coco(&detections[i], truths, truth_count, step, taken, &matches[i]);
    }
}
