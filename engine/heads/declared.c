// The head of Offramp's own models, which their metadata spells out.
#include <string.h>

#include "base/fail.h"
#include "engine/heads/tail.h"

enum { LARGEST_STRIDE = 1024 };

static OfframpStatus find_map(const Graph *graph, const char *name, int channels, Value **map) {
    for (int i = 0; i < graph->output_count; i++) {
        *map = graph->outputs[i];
        const Tensor *tensor = &(*map)->tensor;
        if (strcmp((*map)->name, name) != 0)
            continue;
        // Of an output that could not be inferred, network_create names the cause.
        if (tensor->type != TYPE_UNKNOWN && (tensor->shape.rank != 4 || map_channels(*map) != channels))
            return FAIL(OFFRAMP_INVALID,
                        "output \"%s\" is not a map of %d channels, as the labels and head need", name,
                        channels);
        return OFFRAMP_OK;
    }
    return FAIL(OFFRAMP_INVALID, "its metadata names the output \"%s\", which the graph lacks", name);
}

static OfframpStatus read_exit(const Graph *graph, json_t *levels, int index, Head *head) {
    HeadExit *exit = &head->exits[index];
    if (json_array_size(levels) < 1 || json_array_size(levels) > HEAD_MAX_LEVELS)
        return FAIL(OFFRAMP_INVALID, "exit %d must have 1 to %d levels", index + 1, HEAD_MAX_LEVELS);
    for (; exit->level_count < (int)json_array_size(levels); exit->level_count++) {
        json_int_t stride;
        const char *scores_name, *boxes_name;
        if (json_unpack(json_array_get(levels, exit->level_count), "{sI ss ss}", "stride", &stride, "scores",
                        &scores_name, "boxes", &boxes_name) ||
            stride < 1 || stride > LARGEST_STRIDE)
            return FAIL(OFFRAMP_INVALID, "each level of exit %d needs a stride, scores and boxes", index + 1);
        Value *scores, *boxes;
        TRY(find_map(graph, scores_name, head->class_count, &scores));
        TRY(find_map(graph, boxes_name, 4, &boxes));
        Level *level = &exit->levels[exit->level_count];
        *level = (Level){.stride = (int)stride, .anchor_count = 1};
        level->scores = head_add_map(head, scores, index, false);
        level->boxes = head_add_map(head, boxes, index, true);
    }
    return OFFRAMP_OK;
}

OfframpStatus head_read(Graph *graph, const json_t *settings, Head *head) {
    const char *name = json_string_value(json_object_get(settings, "head"));
    if (!name || strcmp(name, "ltrb") != 0)
        return FAIL(OFFRAMP_UNSUPPORTED, "its head \"%s\" is unknown to this version of Offramp",
                    name ? name : "");
    *head = (Head){.kind = HEAD_DISTANCES,
                   .family = "offramp",
                   .preprocessing = {FIT_CORNER, .std = {255, 255, 255}},
                   .class_count = (int)json_array_size(json_object_get(settings, "labels")),
                   .bins = 1,
                   .cell_center = 0.5F,
                   .clamps_distances = true,
                   .suppression.iou = 0.6F};
    const json_t *exits = json_object_get(settings, "exits");
    const int count = (int)json_array_size(exits);
    if (count < 1 || count > NETWORK_MAX_EXITS || head->class_count < 1)
        return FAIL(OFFRAMP_INVALID, "its metadata must list labels and 1 to %d exits", NETWORK_MAX_EXITS);
    TRY(head_reserve(head, &graph->region, count, 2 * HEAD_MAX_LEVELS * count));
    for (int i = 0; i < count; i++)
        TRY(read_exit(graph, json_object_get(json_array_get(exits, i), "levels"), i, head));
    return OFFRAMP_OK;
}
