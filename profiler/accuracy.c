#include "profiler/accuracy.h"

#include <math.h>
#include <stdlib.h>

enum { VOC_STEPS = 10, COCO_STEPS = 100 };

// The mean, over `steps` + 1 evenly spaced recalls, of the best precision at that recall or more.
static double average_precision(const Match *const *ranked, int count, int rule, int truths, int steps) {
    double best[COCO_STEPS + 1] = {0};
    const double step = 1.0 / steps;
    int right = 0, counted = 0, reached = 0;
    for (int i = 0; i < count; i++) {
        if (ranked[i]->ignored >> rule & 1)
            continue;
        counted++;
        if (!(ranked[i]->right >> rule & 1))
            continue;
        // The levels are multiples of an inexact step, as they are in the devkit and in pycocotools.
        const double recall = (double)++right / truths;
        while (reached < steps && recall >= (reached + 1) * step)
            reached++;
        best[reached] = fmax(best[reached], (double)right / counted);
    }
    double sum = 0, envelope = 0;
    for (int level = steps; level >= 0; level--) {
        envelope = fmax(envelope, best[level]);
        sum += envelope;
    }
    return sum / (steps + 1);
}

static int by_score(const void *a, const void *b) {
    const Match *left = *(const Match *const *)a, *right = *(const Match *const *)b;
    if (left->score != right->score)
        return left->score > right->score ? -1 : 1;
    return (left > right) - (left < right);
}

static int by_class_then_score(const void *a, const void *b) {
    const int difference = (*(const Match *const *)a)->class_id - (*(const Match *const *)b)->class_id;
    return difference ? difference : by_score(a, b);
}

static void average_over_classes(const Match **ranked, int count, const int *truth_counts, int class_count,
                                 Accuracy *accuracy, double *class_voc_ap) {
    qsort(ranked, count, sizeof(Match *), by_class_then_score);
    int classes = 0;
    for (int class_id = 0; class_id < class_count; class_id++)
        classes += truth_counts[class_id] > 0;
    for (int class_id = 0, end = 0; class_id < class_count; class_id++) {
        const int start = end, truths = truth_counts[class_id];
        while (end < count && ranked[end]->class_id == class_id)
            end++;
        const double voc =
            truths ? average_precision(ranked + start, end - start, VOC_RULE, truths, VOC_STEPS) : NAN;
        if (class_voc_ap)
            class_voc_ap[class_id] = voc;
        if (!truths)
            continue;
        accuracy->voc_map += voc / classes;
        for (int rule = 0; rule < COCO_RULES; rule++) {
            const double coco = average_precision(ranked + start, end - start, rule, truths, COCO_STEPS);
            accuracy->coco_ap += coco / classes / COCO_RULES;
            accuracy->coco_ap50 += rule == 0 ? coco / classes : 0;
        }
    }
}

OfframpStatus accuracy_compute(const Match *matches, int count, const int *truth_counts, int class_count,
                               Accuracy *accuracy, double *class_voc_ap) {
    const Match **ranked = calloc((size_t)count + 1, sizeof(Match *));
    if (!ranked)
        return FAIL_NO_MEMORY();
    int truths = 0, right = 0;
    for (int class_id = 0; class_id < class_count; class_id++)
        truths += truth_counts[class_id];
    for (int i = 0; i < count; i++) {
        ranked[i] = &matches[i];
        right += matches[i].right >> VOC_RULE & 1;
    }
    *accuracy = (Accuracy){0};
    average_over_classes(ranked, count, truth_counts, class_count, accuracy, class_voc_ap);
    if (truths > 0) {
        qsort(ranked, count, sizeof(Match *), by_score);
        accuracy->pooled_ap50 = average_precision(ranked, count, 0, truths, COCO_STEPS);
        accuracy->recall = (double)right / truths;
    }
    free(ranked);
    return OFFRAMP_OK;
}
