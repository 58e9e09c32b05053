// Telling a model's task and family from its graph.
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/heads/tail.h"

static const char segmentation[] = "a segmentation model", pose[] = "a pose model",
                  oriented[] = "an oriented-box model";

// By Ultralytics' words.
static const char *kind_by_task(const char *task) {
    static const char *const kinds[][2] = {{"segment", segmentation},
                                           {"semantic", segmentation},
                                           {"pose", pose},
                                           {"obb", oriented},
                                           {"depth", "a depth model"}};
    for (int i = 0; task && i < COUNT_OF(kinds); i++)
        if (!strcmp(task, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

// YOLO's other tasks add a third map to each level. A plain segmenter's output is as large as its input.
static const char *kind_by_shape(const Tail *tail) {
    enum { MASK_CHANNELS = 32, BOX_CHANNELS = 64 };
    const Graph *graph = tail->graph;
    const Shape *input = &graph->inputs[0]->tensor.shape;
    for (int i = 0; i < graph->output_count; i++) {
        const Shape *output = &graph->outputs[i]->tensor.shape;
        if (output->rank == 4 &&
            (output->dims[3] == input->dims[3] ||
             (output->dims[1] == MASK_CHANNELS && 4 * output->dims[3] == input->dims[3])))
            return segmentation;
    }
    int masks = 0;
    for (int i = 0; i < tail->map_count; i++)
        masks += map_channels(tail->maps[i]) == MASK_CHANNELS;
    if (masks > 0 && graph->output_count == 2 && tail_find(tail, graph->inputs[0], "ConvTranspose"))
        return segmentation;
    if (tail->maps_per_group != 3)
        return NULL;
    Value *const *maps = tail->groups[0].maps;
    if (tail_find(tail, maps[0], "Cos") || tail_find(tail, maps[1], "Cos") || tail_find(tail, maps[2], "Cos"))
        return oriented;
    return map_channels(maps[0]) == BOX_CHANNELS && map_channels(maps[2]) > 1 ? pose : NULL;
}

// Not where the file then drops a background, or joins the scores of several groups.
static bool scores_all_at_once(const Node *scoring, const Value *output) {
    const Shape *logits = &scoring->inputs[0]->tensor.shape;
    bool is_one_row = false;
    for (int axis = 0; axis < logits->rank; axis++)
        is_one_row |= logits->dims[axis] == tensor_count(&output->tensor);
    return is_one_row && tensor_count(&scoring->inputs[0]->tensor) == tensor_count(&output->tensor);
}

static bool recognize_classifier(const Graph *graph, const char *task, Head *head) {
    const Tensor *output = &graph->outputs[0]->tensor;
    if (graph->output_count != 1 || !type_is_real(output->type) || output->shape.rank < 2 ||
        output->shape.dims[1] != tensor_count(output) || tensor_count(output) == 0)
        return false;
    const Node *last = value_origin(graph->outputs[0]);
    const bool has_scores = node_is(last, "Softmax") || node_is(last, "Sigmoid");
    head->keeps_own_scores = has_scores && !scores_all_at_once(last, graph->outputs[0]);
    head_add_logits(head, has_scores && !head->keeps_own_scores ? last->inputs[0] : graph->outputs[0], 0);
    head->class_count = (int)tensor_count(output);
    head->kind = node_is(last, "Sigmoid") || head->class_count == 1 ? HEAD_SIGMOID : HEAD_SOFTMAX;
    head->family = "classifier";
    if (task && !strcmp(task, "classify"))
        head->preprocessing = (Preprocessing){FIT_CROP, .crop = 1, .std = {255, 255, 255}};
    else
        head->preprocessing = imagenet_crop;
    return true;
}

// A file that suppresses boxes by itself says how it wants that done.
static void read_suppression(const Tail *tail, Head *head) {
    const Level *level = &head->exits[0].levels[0];
    const Value *scores = head->outputs[level->scores.output].value;
    const Node *suppression = tail_find(tail, scores, "NonMaxSuppression");
    if (!suppression)
        return;
    const Tensor *iou = tail_known_input(tail, suppression, 3);
    if (iou)
        head->suppression.iou = (float)tensor_at(iou, 0);
    // Exporters keep classes apart by moving each box by a multiple of its class.
    const Node *best = tail_find(tail, scores, "ArgMax");
    head->suppression.has_one_class = best;
    head->suppression.crosses_classes = best && !tail_find(tail, best->outputs[0], "NonMaxSuppression");
    head->suppression.clips_first = tail_find(tail, head->outputs[level->boxes.output].value, "Max");
}

static OfframpStatus recognize_detector(Tail *tail, Head *head) {
    if (!recognize_yolov8(tail, head) && !recognize_yolox(tail, head) && !recognize_nanodet(tail, head))
        TRY(recognize_yolov5(tail, head));
    if (head->kind == HEAD_UNKNOWN)
        TRY(recognize_ssd(tail, head));
    if (head->kind != HEAD_UNKNOWN)
        read_suppression(tail, head);
    return OFFRAMP_OK;
}

// If the trunk needs an operator that Offramp lacks, the list that the user gets should leave out those of a
// suppression stage, which would have been cut off.
static void keep_whole_graph(const Tail *tail, Head *head) {
    const Graph *graph = tail->graph;
    bool is_trunk_unknown = false;
    for (int i = 0; i < tail->map_count; i++)
        is_trunk_unknown |= tail->maps[i]->tensor.type == TYPE_UNKNOWN;
    const bool suppresses = tail_find(tail, graph->inputs[0], "NonMaxSuppression");
    const bool stops_at_maps = suppresses && is_trunk_unknown;
    head->unknown = suppresses && !is_trunk_unknown ? UNKNOWN_DETECTOR : UNKNOWN_OUTPUTS;
    head->output_count = stops_at_maps ? tail->map_count : graph->output_count;
    for (int i = 0; i < head->output_count; i++)
        head->outputs[i] = (NetworkOutput){stops_at_maps ? tail->maps[i] : graph->outputs[i], .exits = 1};
    head->family = "unknown";
    head->preprocessing = (Preprocessing){FIT_STRETCH, .std = {255, 255, 255}};
}

static OfframpStatus recognize(Tail *tail, const char *task, Head *head) {
    Graph *graph = tail->graph;
    TRY(head_reserve(head, &graph->region, 1, MAX(tail->map_count, graph->output_count)));
    const char *kind = kind_by_task(task);
    if (!kind)
        kind = kind_by_shape(tail);
    if (!kind && !recognize_classifier(graph, task, head))
        TRY(recognize_detector(tail, head));
    if (head->kind != HEAD_UNKNOWN)
        return OFFRAMP_OK;
    keep_whole_graph(tail, head);
    if (kind) {
        head->unknown = UNKNOWN_TASK;
        fail_set_message("it is %s, and Offramp runs only detectors of upright boxes and classifiers", kind);
    } else {
        fail_set_message(
            "its outputs are not those of a family that Offramp knows: YOLOv5, YOLOv8 and later, YOLOX, "
            "NanoDet, SSD or a classifier. An export of YOLOv5 or SSD must include the box "
            "decoding, which holds the anchors");
    }
    return OFFRAMP_OK;
}

static OfframpStatus recognize_from(Graph *graph, int first_output, const char *task, Head *head) {
    *head = (Head){0};
    Tail tail;
    OfframpStatus status = tail_open(graph, first_output, &tail);
    if (status == OFFRAMP_OK)
        status = recognize(&tail, task, head);
    tail_close(&tail);
    return status;
}

OfframpStatus head_recognize(Graph *graph, const char *task, Head *head) {
    // Until it is converted, a YOLOv9 gives the boxes of a branch that only helps training, then its own.
    Value *const *outputs = graph->outputs;
    if (graph->output_count == 2 && outputs[0]->tensor.shape.rank == 3 &&
        shape_equal(&outputs[0]->tensor.shape, &outputs[1]->tensor.shape)) {
        TRY(recognize_from(graph, 1, task, head));
        if (head->kind == HEAD_DISTANCES) {
            head->family = "yolov9";
            return OFFRAMP_OK;
        }
    }
    return recognize_from(graph, 0, task, head);
}
