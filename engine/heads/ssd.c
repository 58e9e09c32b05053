// SSD. Exporters spell its priors in many ways, so they are measured: the file's own decoder is run on
// offsets of zero, which gives the priors, and then on a pattern, which must fit SSD's formula in every box.
#include <math.h>

#include "base/fail.h"
#include "engine/graph/layer.h"
#include "engine/heads/tail.h"

typedef struct {
    Value *boxes[HEAD_MAX_LEVELS], *scores[HEAD_MAX_LEVELS];
    int level_count;
    int64_t prior_count;
    Inference at_zero, at_pattern;
} Probe;

// Offset k of prior n. The period is a prime, so that no other order of the priors gives the same numbers.
static float pattern_at(int64_t n, int k) {
    return 1 - (float)((4 * n + k) % 251) / 128;
}

// A level has four offsets and one score for each class, for each of its anchors.
static bool pair_maps(const Tail *tail, Probe *probe, int *classes) {
    for (int i = 0; i < tail->group_count; i++) {
        Value *const *maps = tail->groups[i].maps;
        const int scores = tail_find_next(tail, maps[0], "Softmax") ? 0 : 1;
        const int anchors = map_channels(maps[!scores]) / 4;
        if (anchors == 0 || map_channels(maps[!scores]) % 4 != 0 ||
            !tail_find_next(tail, maps[scores], "Softmax"))
            return false;
        if (i == 0)
            *classes = map_channels(maps[scores]) / anchors;
        if (*classes < 2 || map_channels(maps[scores]) != anchors * *classes)
            return false;
        probe->scores[i] = maps[scores];
        probe->boxes[i] = maps[!scores];
        probe->level_count++;
        probe->prior_count += tensor_count(&maps[!scores]->tensor) / 4;
    }
    return probe->level_count > 0;
}

// Priors are numbered by level, row, column and anchor.
static OfframpStatus run_decoder(Tail *tail, Probe *probe, bool has_pattern) {
    float *data[HEAD_MAX_LEVELS];
    int64_t first = 0;
    for (int i = 0; i < probe->level_count; i++) {
        const int64_t count = tensor_count(&probe->boxes[i]->tensor),
                      anchors = map_channels(probe->boxes[i]) / 4;
        const int64_t cells = count / anchors / 4;
        if (!(data[i] = REGION_NEW(&tail->scratch, float, count)))
            return FAIL_NO_MEMORY();
        for (int64_t j = 0; has_pattern && j < count; j++)
            data[i][j] = pattern_at(first + j % cells * anchors + j / cells / 4, (int)(j / cells % 4));
        first += count / 4;
    }
    return tail_evaluate(tail, probe->boxes, data, probe->level_count,
                         has_pattern ? &probe->at_pattern : &probe->at_zero);
}

// The centre (k of 0 or 1) or side (2 or 3) of box n.
static float box_at(const float *boxes, bool has_corners, int64_t n, int k) {
    const float *box = boxes + 4 * n;
    if (!has_corners)
        return box[k];
    return k < 2 ? (box[k] + box[k + 2]) / 2 : box[k] - box[k - 2];
}

static bool fits_formula(const float *priors, const float *boxes, bool has_corners, int64_t count,
                         float *factors) {
    for (int64_t n = 0; n < count; n++)
        for (int k = 0; k < 4; k++) {
            const float side = box_at(priors, has_corners, n, 2 + k % 2),
                        got = box_at(boxes, has_corners, n, k);
            const float offset = k < 2 ? (got - box_at(priors, has_corners, n, k)) / side : logf(got / side);
            if (n == 0)
                factors[k] = offset / pattern_at(0, k);
            if (!(factors[k] > 0.01F && fabsf(offset - factors[k] * pattern_at(n, k)) < 0.01F * factors[k]))
                return false;
        }
    return true;
}

// Gives the priors in pixels, as centres and sides, or leaves them NULL.
static OfframpStatus find_priors(const Tail *tail, const Probe *probe, Head *head, float **priors) {
    const int64_t count = probe->prior_count, *input = tail->graph->inputs[0]->tensor.shape.dims;
    for (int i = 0; i < 2 * tail->graph->value_count; i++) {
        const Tensor *zero = &probe->at_zero.tensors[i / 2], *moved = &probe->at_pattern.tensors[i / 2];
        const bool has_corners = i % 2;
        if (!zero->data || !moved->data || !type_is_real(zero->type) || tensor_count(zero) != 4 * count ||
            !shape_equal(&zero->shape, &moved->shape) ||
            !fits_formula(zero->data, moved->data, has_corners, count, head->prior_factors))
            continue;
        // The formula is the same with y before x, but then the second cell would not lie to the right.
        const int64_t second = map_channels(probe->boxes[0]) / 4;
        if (second >= count ||
            box_at(zero->data, has_corners, second, 0) <= box_at(zero->data, has_corners, 0, 0))
            continue;
        const bool is_in_pixels = box_at(zero->data, has_corners, count - 1, 0) > 2;
        if (!(*priors = REGION_NEW(&tail->graph->region, float, 4 * count)))
            return FAIL_NO_MEMORY();
        for (int64_t j = 0; j < 4 * count; j++)
            (*priors)[j] = box_at(zero->data, has_corners, j / 4, (int)(j % 4)) *
                           (is_in_pixels ? 1 : (float)input[3 - j % 2]);
        break;
    }
    return OFFRAMP_OK;
}

// VGG, the one trunk whose first layer keeps the full resolution, was trained without a division.
static Preprocessing usual_preprocessing(const Graph *graph) {
    const Node *first = graph->inputs[0]->consumer;
    if (first && first->layer && first->layer->window.stride[0] == 1)
        return (Preprocessing){FIT_STRETCH, .mean = {123, 117, 104}, .std = {1, 1, 1}};
    return (Preprocessing){FIT_STRETCH, .mean = {127, 127, 127}, .std = {128, 128, 128}};
}

OfframpStatus recognize_ssd(Tail *tail, Head *head) {
    Probe probe = {0};
    int classes = 0;
    if (tail->maps_per_group != 2 || !pair_maps(tail, &probe, &classes))
        return OFFRAMP_OK;
    TRY(run_decoder(tail, &probe, false));
    TRY(run_decoder(tail, &probe, true));
    float *priors = NULL;
    TRY(find_priors(tail, &probe, head, &priors));
    if (!priors)
        return OFFRAMP_OK;
    for (int i = 0; i < probe.level_count; i++) {
        const int scores = head_add_map(head, probe.scores[i], 0, false).output;
        const int boxes = head_add_map(head, probe.boxes[i], 0, true).output;
        head->exits[0].levels[head->exits[0].level_count++] =
            (Level){.anchor_count = map_channels(probe.boxes[i]) / 4,
                    .scores = {scores, 0, classes, classes},
                    .boxes = {boxes, 0, 4, 4},
                    .priors = priors};
        priors += tensor_count(&probe.boxes[i]->tensor);
    }
    head->kind = HEAD_PRIORS;
    head->family = "ssd";
    head->preprocessing = usual_preprocessing(tail->graph);
    head->class_count = classes - 1;
    head->suppression.iou = 0.45F;
    return OFFRAMP_OK;
}
