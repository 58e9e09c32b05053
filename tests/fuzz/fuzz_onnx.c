// A model file: opened, planned, run and saved. One with the metadata key "plain" is run as a bare graph,
// which reaches the operators more quickly.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/model/model.h"
#include "pipeline/model.h"
#include "tests/fuzz/harness.h"

// Past these a graph is only loaded, since running it would take the time of many others.
enum {
    MOST_BYTES = 2 << 20,
    MOST_MACS = 1 << 21,
    MOST_ELEMENTS = 1 << 16,
    MOST_SIDE = 96,
    FRAME_WIDTH = 40,
    FRAME_HEIGHT = 30
};

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

// A few bytes can ask for constants of 2 GiB. With this they run out of memory, which is worth trying too.
void *__wrap_calloc(size_t count, size_t size) {
    return size && count > MOST_BYTES / size ? NULL : __real_calloc(count, size);
}

static bool is_small(const Graph *graph, const OfframpCost *cost) {
    for (int i = 0; i < graph->value_count; i++)
        if (shape_is_valid(&graph->values[i]->tensor.shape) &&
            tensor_count(&graph->values[i]->tensor) > MOST_ELEMENTS)
            return false;
    REQUIRE(cost->macs >= 0 && cost->parameters >= 0);
    return cost->macs <= MOST_MACS;
}

// Gives a checksum of the outputs, or 0 if the graph is refused.
static uint64_t run_plain(const Graph *graph, Runner *runner, const Shape *shapes, int pattern) {
    if (!ACCEPTS(runner_begin(runner, OFFRAMP_FP32, shapes)))
        return 0;
    for (int i = 0; i < graph->input_count; i++) {
        const Tensor input = runner_input(runner, i);
        for (int64_t at = 0, count = input.data ? tensor_count(&input) : 0; at < count; at++)
            if (type_is_real(input.type))
                ((float *)input.data)[at] = (float)(at % pattern) - 1;
            else
                ((int64_t *)input.data)[at] = at % pattern;
    }
    REQUIRE(ACCEPTS(runner_compute(runner, &(OfframpRun){0})));
    uint64_t sum = 1;
    for (int i = 0; i < graph->output_count; i++) {
        const Tensor output = runner_tensor(runner, i);
        for (int64_t at = 0, count = tensor_count(&output); at < count; at++) {
            const double number = isnan(tensor_at(&output, at)) ? 0 : tensor_at(&output, at);
            uint64_t bits;
            memcpy(&bits, &number, sizeof bits);
            sum = sum * 31 + bits;
        }
    }
    return sum;
}

static void check_plain(Graph *graph) {
    Shape *shapes = REGION_NEW(&graph->region, Shape, graph->input_count);
    NetworkOutput *outputs = REGION_NEW(&graph->region, NetworkOutput, graph->output_count);
    if (!shapes || !outputs || !ACCEPTS(graph_simplify(graph)))
        return;
    for (int i = 0; i < graph->input_count; i++)
        shapes[i] = graph->inputs[i]->tensor.shape;
    for (int i = 0; i < graph->output_count; i++)
        outputs[i] = (NetworkOutput){graph->outputs[i], .exits = 1};
    const NetworkSpec spec = {.outputs = outputs, .output_count = graph->output_count};
    Network *network = NULL;
    Runner *runner = NULL;
    OfframpCost cost;
    if (ACCEPTS(network_create(graph, &spec, &network)) && ACCEPTS(network_cost(network, shapes, 1, &cost)) &&
        is_small(graph, &cost) && ACCEPTS(runner_create(network, &runner))) {
        // Nothing of one run may show in the next.
        const uint64_t first = run_plain(graph, runner, shapes, 7);
        if (first && run_plain(graph, runner, shapes, 3))
            REQUIRE(run_plain(graph, runner, shapes, 7) == first);
    }
    runner_free(runner);
    network_free(network);
}

static void check_boxes(const OfframpModelInfo *info, const OfframpRun *run, OfframpDetections found) {
    REQUIRE(found.count >= 0 && found.count <= run->max_detections);
    for (const OfframpDetection *box = found.detections; box && box < found.detections + found.count; box++) {
        REQUIRE(box->class_id >= 0 && box->class_id < info->label_count && info->labels[box->class_id]);
        REQUIRE(box->score >= run->min_score && box->score <= (box == found.detections ? 1 : box[-1].score));
        REQUIRE(0 <= box->x_min && box->x_min <= box->x_max && box->x_max <= FRAME_WIDTH);
        REQUIRE(0 <= box->y_min && box->y_min <= box->y_max && box->y_max <= FRAME_HEIGHT);
    }
}

static void check_detection(const PipelineModel *model, int row) {
    static uint8_t pixels[FRAME_HEIGHT][FRAME_WIDTH][4];
    for (size_t i = 0; !pixels[1][0][0] && i < sizeof pixels; i++)
        ((uint8_t *)pixels)[sizeof pixels - 1 - i] = (uint8_t)(i * i / 7 | 1);
    const OfframpImage frame = {&pixels[0][0][0], FRAME_WIDTH, FRAME_HEIGHT, sizeof pixels[0]};
    const OfframpInput input = pipeline_model_input(model, row);
    const OfframpRun run = {model->z.rows[row].path.exit - 1, .min_score = 0.2F, .max_detections = 20};
    OfframpCost cost;
    OfframpSession *session = NULL;
    OfframpDetections found;
    if (ACCEPTS(pipeline_model_cost(model, row, frame.width, frame.height, &cost)) &&
        input.size <= MOST_SIDE && is_small(&model->engine->graph, &cost) &&
        ACCEPTS(offramp_session_create(model->engine, &session)) &&
        ACCEPTS(offramp_session_begin(session, &frame, &input)) &&
        ACCEPTS(offramp_session_run(session, &run, &found)))
        check_boxes(model->info, &run, found);
    offramp_session_free(session);
}

static void check_saving(const PipelineModel *model, OfframpSaveMode mode) {
    const char *path = scratch_file("saved.onnx", "", 0);
    if (!ACCEPTS(offramp_model_save(model->engine, path, mode)))
        return;
    PipelineModel *again = NULL;
    const OfframpStatus status = pipeline_model_open(path, NULL, &again);
    REQUIRE(status == OFFRAMP_NO_MEMORY || (status == OFFRAMP_OK && again->z.count == model->z.count &&
                                            again->info->label_count == model->info->label_count));
    pipeline_model_close(again);
}

static void check_model(const char *path, size_t choice) {
    PipelineModel *model;
    if (!ACCEPTS(pipeline_model_open(path, NULL, &model)))
        return;
    REQUIRE(model->z.count > 0 && model->info->label_count > 0 && model->info->size_count > 0);
    check_detection(model, (int)(choice % (size_t)model->z.count));
    if (choice % 11 < 2)
        check_saving(model, choice % 11 ? OFFRAMP_SAVE_PACKED : OFFRAMP_SAVE_PACKED_8);
    const OfframpTap *taps;
    int tap_count;
    if (choice % 11 == 2 && ACCEPTS(offramp_model_find_taps(model->engine, &taps, &tap_count)))
        for (int i = 0; i < tap_count; i++)
            REQUIRE(*taps[i].name && taps[i].stride > 0 && taps[i].source_count > 0);
    pipeline_model_close(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool has_weights;
    if (!has_weights)
        has_weights = scratch_file("weights", (uint8_t[1024]){0}, 1024);
    const char *path = scratch_file("model.onnx", data, size);
    if (!memmem(data, size, "plain", strlen("plain"))) {
        check_model(path, size);
        return 0;
    }
    OnnxFile *file;
    Graph graph = {0};
    if (ACCEPTS(onnx_open(path, &file)) && ACCEPTS(onnx_read_graph(file, &graph)))
        check_plain(&graph);
    graph_free(&graph);
    onnx_close(file);
    return 0;
}
