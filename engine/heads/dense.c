// The families that put boxes on grids of strides 8, 16, 32 and so on. Each is told by a mark that its
// look-alikes lack, since those decode or normalise in other ways.
#include <math.h>

#include "base/fail.h"
#include "engine/heads/tail.h"

enum { YOLOV8_BINS = 16, YOLO_GRAY = 114 };

static const Preprocessing ultralytics = {FIT_CENTER, .pad = {YOLO_GRAY, YOLO_GRAY, YOLO_GRAY},
                                          .std = {255, 255, 255}};

// A map's width may have been rounded up, but strides are powers of two.
int map_stride(const Graph *graph, const Value *map) {
    const double ratio =
        (double)graph->inputs[0]->tensor.shape.dims[3] / fmax((double)map->tensor.shape.dims[3], 1);
    return (int)exp2(round(log2(fmax(ratio, 1))));
}

static Level *add_level(const Tail *tail, Head *head, const Value *map) {
    Level *level = &head->exits[0].levels[head->exits[0].level_count++];
    *level = (Level){.stride = map_stride(tail->graph, map), .anchor_count = 1};
    return level;
}

// Whether every level has `count` maps, with as many channels as the first level's.
static bool has_even_levels(const Tail *tail, int count) {
    for (int i = 0; tail->maps_per_group == count && i < tail->group_count * count; i++)
        if (map_channels(tail->groups[i / count].maps[i % count]) !=
            map_channels(tail->groups[0].maps[i % count]))
            return false;
    return tail->maps_per_group == count;
}

static bool holds_logits(const Tail *tail, const Value *map) {
    return tail_find_next(tail, map, "Sigmoid") || tail_exposes(tail, map);
}

// The decoder subtracts distances from cell centres, the first of which is at 0.5.
static bool starts_from_cell_centers(const Tail *tail, const Node *subtraction) {
    const Tensor *centers = tail_known_input(tail, subtraction, 0);
    return centers && fabs(tensor_at(centers, 0) - 0.5) < 0.25;
}

static bool holds_yolov8_boxes(const Tail *tail, const Value *map) {
    if (map_channels(map) == 4)
        return starts_from_cell_centers(tail, tail_find_next(tail, map, "Sub"));
    if (map_channels(map) != 4 * YOLOV8_BINS)
        return false;
    const Node *subtraction = tail_find(tail, map, "Sub");
    const bool has_softmax = tail_find_next(tail, map, "Softmax");
    return subtraction ? has_softmax && starts_from_cell_centers(tail, subtraction)
                       : has_softmax || tail_exposes(tail, map);
}

// YOLOv9, v10, 11, 12, 26 and v5u have this head too.
bool recognize_yolov8(const Tail *tail, Head *head) {
    if (!has_even_levels(tail, 2))
        return false;
    Value *const *first = tail->groups[0].maps;
    const int boxes = holds_yolov8_boxes(tail, first[0]) ? 0 : 1;
    if (!holds_yolov8_boxes(tail, first[boxes]) || !holds_logits(tail, first[!boxes]))
        return false;
    for (int i = 0; i < tail->group_count; i++) {
        Level *level = add_level(tail, head, tail->groups[i].maps[0]);
        level->scores = head_add_map(head, tail->groups[i].maps[!boxes], 0, false);
        level->boxes = head_add_map(head, tail->groups[i].maps[boxes], 0, true);
    }
    const bool is_end_to_end =
        tail_find(tail, first[!boxes], "TopK") && !tail_find(tail, first[!boxes], "NonMaxSuppression");
    head->kind = HEAD_DISTANCES;
    head->family = is_end_to_end ? "yolov10" : "yolov8";
    head->preprocessing = ultralytics;
    head->class_count = map_channels(first[!boxes]);
    head->bins = map_channels(first[boxes]) / 4;
    head->cell_center = 0.5F;
    // Ultralytics' own 0.7 leaves more doubled boxes, and costs 0.7 mAP on VOC.
    head->suppression.iou = is_end_to_end ? 1 : 0.5F;
    return true;
}

bool recognize_yolox(const Tail *tail, Head *head) {
    Value *const *first = tail->groups[0].maps;
    if (!has_even_levels(tail, 3) || map_channels(first[0]) != 4 || map_channels(first[1]) != 1)
        return false;
    const Node *joined = tail_find_next(tail, first[0], "Concat");
    if (!joined || joined->input_count != 3 || joined != tail_find(tail, first[2], "Concat") ||
        !holds_logits(tail, first[1]) || !holds_logits(tail, first[2]))
        return false;
    for (int i = 0; i < tail->group_count; i++) {
        Level *level = add_level(tail, head, tail->groups[i].maps[0]);
        level->objectness = head_add_map(head, tail->groups[i].maps[1], 0, false);
        level->scores = head_add_map(head, tail->groups[i].maps[2], 0, true);
        level->boxes = head_add_map(head, tail->groups[i].maps[0], 0, true);
    }
    head->kind = HEAD_OFFSETS;
    head->family = "yolox";
    head->preprocessing = (Preprocessing){FIT_CORNER, .pad = {YOLO_GRAY, YOLO_GRAY, YOLO_GRAY},
                                          .is_bgr = true, .std = {1, 1, 1}};
    head->class_count = map_channels(first[2]);
    head->suppression.iou = 0.45F;
    return true;
}

// The length of a Split's part along the axis that is split. 0 if it is unknown.
static int part_length(const Node *split, int index) {
    const Shape *shape = split->outputs[index] ? &split->outputs[index]->tensor.shape : &(Shape){0};
    const int64_t axis = node_integer(split, "axis", 0);
    return shape->rank ? (int)shape->dims[axis < 0 ? axis + shape->rank : axis] : 0;
}

// One convolution gives the classes, then the distances. Only the classes pass a sigmoid.
bool recognize_nanodet(const Tail *tail, Head *head) {
    if (!has_even_levels(tail, 1))
        return false;
    const Value *first = tail->groups[0].maps[0];
    const Node *split = tail_find_next(tail, first, "Split");
    if (!split || split->output_count != 2)
        return false;
    const int classes = part_length(split, 0), bins = part_length(split, 1) / 4;
    if (classes < 1 || bins < 2 || classes + 4 * bins != map_channels(first) ||
        !tail_find_next(tail, split->outputs[0], "Sigmoid") ||
        tail_find_next(tail, split->outputs[1], "Sigmoid"))
        return false;
    for (int i = 0; i < tail->group_count; i++) {
        Level *level = add_level(tail, head, tail->groups[i].maps[0]);
        const int output = head_add_map(head, tail->groups[i].maps[0], 0, false).output;
        level->scores = (Channels){output, .count = classes};
        level->boxes = (Channels){output, .first = classes, .count = 4 * bins};
    }
    // NanoDet-Plus added a fourth level, and measures from a cell's corner.
    const bool is_plus = tail->group_count == 4;
    head->kind = HEAD_DISTANCES;
    head->family = is_plus ? "nanodet-plus" : "nanodet";
    head->preprocessing = (Preprocessing){FIT_CENTER, .is_bgr = true, .mean = {103.53F, 116.28F, 123.675F},
                                          .std = {57.375F, 57.12F, 58.395F}};
    head->class_count = classes;
    head->bins = bins;
    head->cell_center = is_plus ? 0 : 0.5F;
    head->suppression.iou = 0.6F;
    return true;
}

// A box's sides are (2 * sigmoid)^2 * anchor. Gives the [1, anchors, H, W, 2] that the square is multiplied
// by, and what turns that into anchors: YOLOv7 has moved the 2 into it.
static const Tensor *find_anchors(const Tail *tail, const Value *map, double *factor) {
    const Node *sigmoid = tail_find_next(tail, map, "Sigmoid"), *square = tail_find(tail, map, "Pow");
    const Tensor *exponent = tail_known_input(tail, square, 1);
    if (!sigmoid || tensor_count(&sigmoid->outputs[0]->tensor) != tensor_count(&map->tensor) || !exponent ||
        tensor_at(exponent, 0) != 2 || !square->inputs[0])
        return NULL;
    const Node *before = value_origin(square->inputs[0]);
    const Tensor *gain = node_is(before, "Mul") ? tail_known_operand(tail, before) : NULL;
    *factor = gain ? pow(tensor_at(gain, 0) / 2, 2) : 0.25;
    const Tensor *grid = tail_known_operand(tail, tail_find_next(tail, square->outputs[0], "Mul"));
    return grid && grid->shape.rank == 5 && grid->shape.dims[0] == 1 && grid->shape.dims[4] == 2 ? grid
                                                                                                 : NULL;
}

OfframpStatus recognize_yolov5(const Tail *tail, Head *head) {
    enum { BOX_AND_OBJECTNESS = 5 };
    if (!has_even_levels(tail, 1))
        return OFFRAMP_OK;
    const Tensor *grids[HEAD_MAX_LEVELS];
    double factors[HEAD_MAX_LEVELS];
    int count = 1;
    for (int i = 0; i < tail->group_count; i++) {
        grids[i] = find_anchors(tail, tail->groups[i].maps[0], &factors[i]);
        if (!grids[i] || grids[i]->shape.dims[1] != grids[0]->shape.dims[1])
            return OFFRAMP_OK;
        count = (int)grids[i]->shape.dims[1];
    }
    const int channels = map_channels(tail->groups[0].maps[0]), step = channels / count;
    if (channels % count != 0 || step <= BOX_AND_OBJECTNESS)
        return OFFRAMP_OK;
    for (int i = 0; i < tail->group_count; i++) {
        float *anchors = REGION_NEW(&tail->graph->region, float, 2 * count);
        if (!anchors)
            return FAIL_NO_MEMORY();
        for (int j = 0; j < 2 * count; j++)
            anchors[j] =
                (float)(factors[i] * tensor_at(grids[i], j / 2 * (tensor_count(grids[i]) / count) + j % 2));
        Level *level = add_level(tail, head, tail->groups[i].maps[0]);
        const int output = head_add_map(head, tail->groups[i].maps[0], 0, false).output;
        level->boxes = (Channels){output, 0, step, 4};
        level->objectness = (Channels){output, 4, step, 1};
        level->scores = (Channels){output, BOX_AND_OBJECTNESS, step, step - BOX_AND_OBJECTNESS};
        level->anchor_count = count;
        level->anchors = anchors;
    }
    head->kind = HEAD_ANCHORS;
    head->family = "yolov5";
    head->preprocessing = ultralytics;
    head->class_count = step - BOX_AND_OBJECTNESS;
    head->suppression.iou = 0.45F;
    return OFFRAMP_OK;
}
