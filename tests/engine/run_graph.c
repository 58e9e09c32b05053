// Runs a graph on tensors from standard input, and writes its outputs to standard output. drivers.py calls
// it.
//
//   run_graph [-p PRECISION] [-k FILE] [-t THREADS] [-e ORDER] [-c STEPS] [-m] [-i] MODEL
//
//   -p  fp32, bf16 or int8. int8 is calibrated on the input itself.
//   -k  Keeps the calibration in a file, or takes it from there. Tiers round differently in fp32.
//   -e  Makes each output an exit, and runs them in the order of these digits.
//   -c  Cancels the run after every so many steps, and resumes it.
//   -m  Reads outputs of rank 4 as channels-last maps.
//   -i  Gives the input as pixels. It holds whole numbers up to 255, and the graph sees (x - 128) / 64.
//
// A tensor is ten int64 (type, rank and eight dimensions), then its elements as float or int64.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "engine/onnx/onnx.h"
#include "engine/runtime/network.h"

typedef struct {
    OfframpPrecision precision;
    int threads, cancel_every, steps;
    const char *order, *calibration_path;
    bool reads_maps, gives_pixels;

    OnnxFile *file;
    Graph graph;
    Tensor *inputs;
    Shape *shapes;
    NetworkOutput *outputs;
    int output_count;
    Network *network;
    Runner *runner;
    OfframpPool *pool;
} Job;

static OfframpStatus read_tensor(Region *region, Tensor *tensor) {
    int64_t header[2 + SHAPE_MAX_RANK];
    if (fread(header, sizeof header, 1, stdin) != 1)
        return FAIL(OFFRAMP_INVALID, "an input is missing");
    *tensor = (Tensor){.type = (Type)header[0], .shape.rank = (int)header[1]};
    memcpy(tensor->shape.dims, header + 2, sizeof tensor->shape.dims);
    tensor->data = region_alloc(region, tensor_bytes(tensor), 1);
    if (!tensor->data || fread(tensor->data, 1, tensor_bytes(tensor), stdin) != tensor_bytes(tensor))
        return FAIL(OFFRAMP_INVALID, "an input is cut short");
    return OFFRAMP_OK;
}

// The file's own shapes stay the reference, so an input of another shape tests re-deriving.
static OfframpStatus read_inputs(Job *job) {
    Graph *graph = &job->graph;
    job->inputs = REGION_NEW(&graph->region, Tensor, graph->input_count);
    job->shapes = REGION_NEW(&graph->region, Shape, graph->input_count);
    if (!job->inputs || !job->shapes)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->input_count; i++) {
        TRY(read_tensor(&graph->region, &job->inputs[i]));
        job->shapes[i] = job->inputs[i].shape;
        if (!shape_is_valid(&graph->inputs[i]->tensor.shape))
            graph->inputs[i]->tensor.shape = job->shapes[i];
    }
    return OFFRAMP_OK;
}

static OfframpStatus build(Job *job, const char *path) {
    Graph *graph = &job->graph;
    TRY(onnx_open(path, &job->file));
    TRY(onnx_read_graph(job->file, graph));
    TRY(read_inputs(job));
    TRY(graph_simplify(graph));
    job->output_count = graph->output_count;
    job->outputs = REGION_NEW(&graph->region, NetworkOutput, job->output_count);
    if (!job->outputs)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < job->output_count; i++)
        job->outputs[i] =
            (NetworkOutput){.value = graph->outputs[i],
                            .exits = job->order ? 1U << i : 1,
                            .is_map = job->reads_maps && graph->outputs[i]->tensor.shape.rank == 4};
    const NetworkSpec spec = {.takes_image = job->gives_pixels,
                              .mean = {128, 128, 128},
                              .std = {64, 64, 64},
                              .outputs = job->outputs,
                              .output_count = job->output_count};
    TRY(network_create(graph, &spec, &job->network));
    TRY(offramp_pool_create(job->threads, &job->pool));
    return runner_create(job->network, &job->runner);
}

static OfframpStatus begin(Job *job, OfframpPrecision precision) {
    TRY(runner_begin(job->runner, precision, job->shapes));
    if (!job->gives_pixels) {
        for (int i = 0; i < job->graph.input_count; i++)
            if (runner_input(job->runner, i).data)
                memcpy(runner_input(job->runner, i).data, job->inputs[i].data, tensor_bytes(&job->inputs[i]));
        return OFFRAMP_OK;
    }
    ptrdiff_t stride;
    uint8_t *pixels = runner_image(job->runner, &stride);
    const int64_t height = job->shapes[0].dims[2], width = job->shapes[0].dims[3];
    for (int64_t cell = 0; cell < height * width; cell++)
        for (int channel = 0; channel < 4; channel++)
            pixels[cell / width * stride + cell % width * 4 + channel] =
                (uint8_t)tensor_at(&job->inputs[0], channel % 3 * height * width + cell);
    return OFFRAMP_OK;
}

static OfframpStatus observe(Job *job, char **text) {
    Ranges *ranges;
    TRY(begin(job, OFFRAMP_FP32));
    TRY(ranges_create(job->network, &ranges));
    OfframpStatus status = runner_observe(job->runner, ranges, job->pool);
    if (status == OFFRAMP_OK)
        status = ranges_encode(ranges, text);
    ranges_free(ranges);
    return status;
}

static OfframpStatus calibrate(Job *job) {
    FILE *kept = job->calibration_path ? fopen(job->calibration_path, "a+e") : tmpfile();
    if (!kept)
        return FAIL(OFFRAMP_SYSTEM, "cannot keep the calibration: %m");
    char *text = NULL;
    OfframpStatus status = OFFRAMP_OK;
    if (getline(&text, &(size_t){0}, kept) < 0) {
        free(text);
        text = NULL;
        if ((status = observe(job, &text)) == OFFRAMP_OK)
            fputs(text, kept);
    }
    if (status == OFFRAMP_OK)
        status = network_calibrate(job->network, text);
    free(text);
    fclose(kept);
    return status;
}

static bool should_stop(void *context, float progress) {
    Job *job = context;
    (void)progress;
    return job->cancel_every && ++job->steps % (job->cancel_every + 1) == 0;
}

static void write_header(const Tensor *tensor) {
    fwrite((int64_t[]){tensor->type, tensor->shape.rank}, sizeof(int64_t), 2, stdout);
    fwrite(tensor->shape.dims, sizeof tensor->shape.dims, 1, stdout);
}

static void write_output(const Job *job, int index) {
    if (!job->outputs[index].is_map) {
        const Tensor tensor = runner_tensor(job->runner, index);
        write_header(&tensor);
        if (tensor_bytes(&tensor))
            fwrite(tensor.data, 1, tensor_bytes(&tensor), stdout);
        return;
    }
    const OfframpMap map = runner_map(job->runner, index);
    write_header(&(Tensor){TYPE_FLOAT, {4, {1, map.channels, map.height, map.width}}, NULL});
    for (int channel = 0; channel < map.channels; channel++)
        for (int y = 0; y < map.height; y++)
            for (int x = 0; x < map.width; x++)
                fwrite(&map.data[y * map.row_stride + x * map.cell_stride + channel], sizeof(float), 1,
                       stdout);
}

static OfframpStatus run(Job *job, const char *path) {
    TRY(build(job, path));
    if (job->precision == OFFRAMP_INT8)
        TRY(calibrate(job));
    TRY(begin(job, job->precision));
    for (const char *digit = job->order ? job->order : "0"; *digit; digit++) {
        const OfframpRun request = {
            .exit = *digit - '0', .pool = job->pool, .should_stop = should_stop, .context = job};
        OfframpStatus status;
        do
            status = runner_compute(job->runner, &request);
        while (status == OFFRAMP_CANCELLED);
        TRY(status);
    }
    for (int i = 0; i < job->output_count; i++)
        write_output(job, i);
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    Job job = {.threads = 1};
    for (int option; (option = getopt(argc, argv, "p:k:t:e:c:mi")) != -1;) {
        for (int i = 0; option == 'p' && i < OFFRAMP_PRECISION_COUNT; i++)
            if (!strcmp(optarg, offramp_precision_name((OfframpPrecision)i)))
                job.precision = (OfframpPrecision)i;
        if (option == 't' || option == 'c')
            *(option == 't' ? &job.threads : &job.cancel_every) = (int)strtol(optarg, NULL, 10);
        job.order = option == 'e' ? optarg : job.order;
        job.calibration_path = option == 'k' ? optarg : job.calibration_path;
        job.reads_maps |= option == 'm';
        job.gives_pixels |= option == 'i';
    }
    const OfframpStatus status =
        optind < argc ? run(&job, argv[optind]) : FAIL(OFFRAMP_INVALID, "name a model");
    if (status != OFFRAMP_OK)
        fprintf(stderr, "error: %s\n", offramp_error());
    runner_free(job.runner);
    network_free(job.network);
    offramp_pool_free(job.pool);
    graph_free(&job.graph);
    onnx_close(job.file);
    // The sanitizers exit with 1.
    return status == OFFRAMP_OK ? 0 : 2;
}
