// The heads of Offramp's own models, which their metadata spells out.
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/heads/outputs.h"

enum { LARGEST_STRIDE = 1024, MAX_ANCHORS = 64 };

static const float LTRB_IOU = 0.6F;

static OfframpStatus find_output(const Graph *graph, const char *name, Value **output) {
    for (int i = 0; i < graph->output_count; i++) {
        *output = graph->outputs[i];
        if (!strcmp((*output)->name, name))
            return OFFRAMP_OK;
    }
    return FAIL(OFFRAMP_INVALID, "its metadata names the output \"%s\", which the graph lacks", name);
}

// Of an output that could not be inferred, network_create names the cause.
static bool is_inferred(const Value *output) {
    return output->tensor.type != TYPE_UNKNOWN;
}

static OfframpStatus find_map(const Graph *graph, const char *name, int64_t channels, Value **map) {
    TRY(find_output(graph, name, map));
    if (is_inferred(*map) && ((*map)->tensor.shape.rank != 4 || map_channels(*map) != channels))
        return FAIL(OFFRAMP_INVALID,
                    "output \"%s\" is not a map of %lld channels, as the labels and head need", name,
                    (long long)channels);
    return OFFRAMP_OK;
}

// Each of the level's anchors has `score_count` scores and four numbers for its box.
static OfframpStatus read_maps(const Graph *graph, json_t *json, int exit, int score_count, Head *head,
                               Level *level) {
    const char *scores_name, *boxes_name;
    if (json_unpack(json, "{ss ss}", "scores", &scores_name, "boxes", &boxes_name))
        return FAIL(OFFRAMP_INVALID, "each level of exit %d needs scores and boxes", exit + 1);
    Value *scores, *boxes;
    TRY(find_map(graph, scores_name, (int64_t)level->anchor_count * score_count, &scores));
    TRY(find_map(graph, boxes_name, (int64_t)level->anchor_count * 4, &boxes));
    level->scores = (Channels){head_add_map(head, scores, exit, false).output, 0, score_count, score_count};
    level->boxes = (Channels){head_add_map(head, boxes, exit, true).output, 0, 4, 4};
    return OFFRAMP_OK;
}

static OfframpStatus read_ltrb_level(const Graph *graph, json_t *json, int exit, Head *head, Level *level) {
    const json_int_t stride = json_integer_value(json_object_get(json, "stride"));
    if (stride < 1 || stride > LARGEST_STRIDE)
        return FAIL(OFFRAMP_INVALID, "each level of exit %d needs a stride from 1 to %d", exit + 1,
                    LARGEST_STRIDE);
    *level = (Level){.stride = (int)stride, .anchor_count = 1};
    return read_maps(graph, json, exit, head->class_count, head, level);
}

static OfframpStatus read_ssd_level(Graph *graph, json_t *json, int exit, Head *head, Level *level) {
    const json_t *priors = json_object_get(json, "priors");
    const int count = (int)json_array_size(priors);
    if (count < 1 || count > MAX_ANCHORS)
        return FAIL(OFFRAMP_INVALID, "each level of exit %d needs 1 to %d priors", exit + 1, MAX_ANCHORS);
    float *anchors = REGION_NEW(&graph->region, float, 2 * count);
    if (!anchors)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count; i++) {
        double width, height;
        if (json_unpack(json_array_get(priors, i), "[FF!]", &width, &height) || MIN(width, height) <= 0)
            return FAIL(OFFRAMP_INVALID, "each prior of exit %d must be a width and a height above 0",
                        exit + 1);
        anchors[2 * i] = (float)width;
        anchors[2 * i + 1] = (float)height;
    }
    *level = (Level){.anchor_count = count, .anchors = anchors};
    TRY(read_maps(graph, json, exit, head->class_count + 1, head, level));
    const Shape *input = &graph->inputs[0]->tensor.shape,
                *map = &head->outputs[level->scores.output].value->tensor.shape;
    for (int axis = 0; axis < 2; axis++)
        level->cell_sides[axis] = (float)input->dims[3 - axis] / (float)MAX(map->dims[3 - axis], 1);
    return OFFRAMP_OK;
}

static OfframpStatus read_levels(Graph *graph, const json_t *json, int index, Head *head) {
    HeadExit *exit = &head->exits[index];
    const json_t *levels = json_object_get(json, "levels");
    if (json_array_size(levels) < 1 || json_array_size(levels) > HEAD_MAX_LEVELS)
        return FAIL(OFFRAMP_INVALID, "exit %d must have 1 to %d levels", index + 1, HEAD_MAX_LEVELS);
    exit->level_count = (int)json_array_size(levels);
    for (int i = 0; i < exit->level_count; i++) {
        json_t *level = json_array_get(levels, i);
        TRY(head_exit_kind(head, index) == HEAD_PRIORS
                ? read_ssd_level(graph, level, index, head, &exit->levels[i])
                : read_ltrb_level(graph, level, index, head, &exit->levels[i]));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_logits(const Graph *graph, const json_t *json, int exit, Head *head) {
    const char *name = json_string_value(json_object_get(json, "scores"));
    if (!name)
        return FAIL(OFFRAMP_INVALID, "exit %d needs scores", exit + 1);
    Value *logits;
    TRY(find_output(graph, name, &logits));
    const Tensor *tensor = &logits->tensor;
    if (is_inferred(logits) && (!type_is_real(tensor->type) || tensor_count(tensor) != head->class_count))
        return FAIL(OFFRAMP_INVALID, "output \"%s\" is not %d real numbers, one for each label", name,
                    head->class_count);
    head_add_logits(head, logits, exit);
    return OFFRAMP_OK;
}

static OfframpStatus start_head(const char *name, Head *head) {
    if (!strcmp(name, "ltrb"))
        *head = (Head){.kind = HEAD_LTRB,
                       .preprocessing = {FIT_CORNER, .std = {255, 255, 255}},
                       .suppression.iou = LTRB_IOU};
    else if (!strcmp(name, "ssd"))
        *head = (Head){.kind = HEAD_PRIORS,
                       .preprocessing = {FIT_STRETCH, .std = {255, 255, 255}},
                       .prior_factors = {0.1F, 0.1F, 0.2F, 0.2F},
                       .suppression.iou = 0.45F};
    else if (!strcmp(name, "classifier"))
        *head = (Head){.kind = HEAD_SOFTMAX, .preprocessing = imagenet_crop};
    else
        return FAIL(OFFRAMP_UNSUPPORTED, "its head \"%s\" is unknown to this version of Offramp", name);
    return OFFRAMP_OK;
}

OfframpStatus head_read(Graph *graph, const json_t *settings, Head *head) {
    const char *name = json_string_value(json_object_get(settings, "head"));
    TRY(start_head(name ? name : "", head));
    head->family = "offramp";
    head->class_count = (int)json_array_size(json_object_get(settings, "labels"));
    const json_t *exits = json_object_get(settings, "exits");
    const int count = (int)json_array_size(exits);
    if (count < 1 || count > NETWORK_MAX_EXITS || head->class_count < 1)
        return FAIL(OFFRAMP_INVALID, "its metadata must list labels and 1 to %d exits", NETWORK_MAX_EXITS);
    TRY(head_reserve(head, &graph->region, count, 2 * HEAD_MAX_LEVELS * count));
    for (int i = 0; i < count; i++) {
        const json_t *exit = json_array_get(exits, i);
        TRY(head->kind == HEAD_SOFTMAX ? read_logits(graph, exit, i, head)
                                       : read_levels(graph, exit, i, head));
    }
    return OFFRAMP_OK;
}

static bool names_output(const json_t *level, const char *key, const Value *output) {
    const char *name = json_string_value(json_object_get(level, key));
    return name && !strcmp(name, output->name);
}

static bool is_added(const json_t *exits, const Value *output) {
    size_t i, j;
    const json_t *exit, *level;
    json_array_foreach(exits, i, exit) {
        json_array_foreach(json_object_get(exit, "levels"), j, level) {
            if (names_output(level, "scores", output) || names_output(level, "boxes", output))
                return true;
        }
    }
    return false;
}

int head_count_own_outputs(const Graph *graph, const json_t *settings) {
    int count = graph->output_count;
    while (count > 1 && is_added(json_object_get(settings, "added_exits"), graph->outputs[count - 1]))
        count--;
    return count;
}

OfframpStatus head_add_exits(Graph *graph, const json_t *settings, Head *head) {
    const json_t *exits = json_object_get(settings, "added_exits");
    const int count = (int)json_array_size(exits);
    const Head own = *head;
    if (count == 0 || own.kind == HEAD_UNKNOWN)
        return OFFRAMP_OK;
    if (own.exits[0].level_count == 0)
        return FAIL(OFFRAMP_INVALID, "it is a classifier, and only a detector can have added exits");
    if (count + own.exit_count > NETWORK_MAX_EXITS)
        return FAIL(OFFRAMP_TOO_LARGE, "a model may have %d exits at most", NETWORK_MAX_EXITS);
    TRY(head_reserve(head, &graph->region, count + own.exit_count,
                     own.output_count + 2 * HEAD_MAX_LEVELS * count));
    memcpy(head->exits + count, own.exits, (size_t)own.exit_count * sizeof *own.exits);
    for (int i = 0; i < own.output_count; i++) {
        head->outputs[i] = own.outputs[i];
        head->outputs[i].exits <<= count;
    }
    head->added_count = count;
    // A head that needs no suppression does not pass that on.
    head->added_iou = own.suppression.iou < 1 ? own.suppression.iou : LTRB_IOU;
    for (int i = 0; i < count; i++)
        TRY(read_levels(graph, json_array_get(exits, i), i, head));
    return OFFRAMP_OK;
}
