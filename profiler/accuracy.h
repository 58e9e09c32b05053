// From the matches of a whole data set to one figure.
#ifndef OFFRAMP_PROFILER_ACCURACY_H
#define OFFRAMP_PROFILER_ACCURACY_H

#include "profiler/matching.h"

// Each runs from 0 to 1. Means are over the classes that have a truth.
typedef struct {
    double voc_map;            // VOC07's 11-point mAP at an overlap of 0.5.
    double coco_ap, coco_ap50; // 101 points, over all of COCO's overlaps and at 0.5.
    double pooled_ap50;        // The same at 0.5 with every class in one ranking, which suits few images.
    double recall;             // At an overlap of 0.5. With one answer to an image, that is top-1 accuracy.
} Accuracy;

// `truth_counts` has each class's truths that are not ignored. Equal scores keep the order of `matches`.
// `class_voc_ap`, if not NULL, gets each class's figure, or NAN for one with no truth.
OfframpStatus accuracy_compute(const Match *matches, int count, const int *truth_counts, int class_count,
                               Accuracy *accuracy, double *class_voc_ap);

#endif
