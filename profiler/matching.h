// Which of one image's detections are right, by VOC's rule and by COCO's.
#ifndef OFFRAMP_PROFILER_MATCHING_H
#define OFFRAMP_PROFILER_MATCHING_H

#include "profiler/dataset.h"

// A rule is a bit in a Match. The first ten are COCO's, at overlaps of 0.5, 0.55, ... 0.95.
enum { COCO_RULES = 10, VOC_RULE = COCO_RULES };

typedef struct {
    float score;
    float worth; // The score of the truth that it found by VOC's rule, or 0.
    int class_id;
    uint16_t right, ignored; // By each rule. A detection that is neither is wrong.
} Match;

// `detections` come by falling score. `taken` is scratch, with room for each truth.
void match_detections(const OfframpDetection *detections, int count, const Truth *truths, int truth_count,
                      uint16_t *taken, Match *matches);

#endif
