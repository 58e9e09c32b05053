// Convolutions by every method, from packing to the fused tail, against sums in double.
#include <math.h>

#include "engine/runtime/filter.h"
#include "engine/runtime/pool.h"
#include "engine/runtime/schedule.h"
#include "tests/kernels/harness.h"

static const Window three_by_three = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
static OfframpPool *helpers;

typedef struct {
    Layer layer;
    float *weights;
    Quantization input;
    ConvJob job;
} Conv;

// Its outputs are about as large as its inputs.
static Conv random_conv(Trial *trial, Window window, int groups, int inputs, int outputs_per_group) {
    const int outputs = groups * outputs_per_group;
    Conv conv = {.layer = {.outputs = outputs, .inputs = inputs, .groups = groups, .window = window}};
    Layer *layer = &conv.layer;
    const float size = 1 / sqrtf((float)layer_row_length(layer));
    layer->type = TYPE_FLOAT;
    layer->stored = conv.weights = trial_floats(trial, outputs * layer_row_length(layer), -size, size);
    layer->scale = trial_floats(trial, outputs, 1, 1);
    layer->zero = trial_floats(trial, outputs, 0, 0);
    layer->bias = trial_floats(trial, outputs, -1, 1);

    const Element element = trial->kernels->element;
    int sides[2];
    for (int axis = 0; axis < 2; axis++)
        for (sides[axis] = trial_pick(trial, 1, 11); !window_inputs(&window, axis, sides[axis]);)
            sides[axis]++;
    ConvJob *job = &conv.job;
    job->window = window;
    job->activation = trial_activation(trial);
    job->in = trial_map(trial, element, window_inputs(&window, 0, sides[0]),
                        window_inputs(&window, 1, sides[1]), groups * inputs, &conv.input);
    job->out =
        trial_map(trial, trial_pick(trial, 0, 3) ? element : ELEMENT_F32, sides[0], sides[1], outputs, NULL);
    if (!trial_pick(trial, 0, 2)) {
        job->residual = trial_map(trial, element, sides[0], sides[1], outputs, NULL);
        job->rectifies_sum = trial_pick(trial, 0, 1);
    }
    return conv;
}

static void run_conv(Trial *trial, Conv *conv, Method method) {
    const KernelSet *kernels = trial->kernels;
    ConvJob *job = &conv->job;
    FilterStore store = {0};
    assert_int_equal(filter_pack(&store, &conv->layer, kernels, method, &conv->input, &job->filter),
                     OFFRAMP_OK);
    int32_t *offsets = trial_memory(trial, (size_t)job->filter->words * sizeof *offsets);
    filter_word_offsets(&conv->layer, job->filter, &job->in, offsets);
    job->word_offsets = offsets;

    Map padding = job->in;
    job->padding = padding.data = trial_memory(trial, (size_t)padding.cell_stride + KERNEL_SLACK_BYTES);
    for (int c = 0; c < padding.channels && element_is_level(padding.element); c++)
        map_set_level(&padding, 0, 0, c, (int)conv->input.zero[c]);
    kernels->pad(job);

    const size_t scratch_bytes = schedule_scratch_bytes(job, kernels);
    OfframpPool *pool = pool_hold(trial_pick(trial, 0, 1) ? helpers : NULL, scratch_bytes);
    pool_run(pool, kernels->conv[method], job, schedule_conv(job, kernels, pool_threads(pool)),
             trial_memory(trial, scratch_bytes));
    pool_release(pool);
    filter_store_free(&store);
}

static double reference_output(const Conv *conv, int y, int x, int output) {
    const Layer *layer = &conv->layer;
    const Window *window = &layer->window;
    const ConvJob *job = &conv->job;
    const float *weight = conv->weights + (ptrdiff_t)output * layer_row_length(layer);
    const int first = output / (layer->outputs / layer->groups) * layer->inputs;
    double sum = layer->bias[output];
    for (int c = first; c < first + layer->inputs; c++) {
        for (int tap = 0; tap < layer_taps(layer); tap++, weight++) {
            const int row =
                y * window->stride[0] - window->pad_before[0] + tap / window->size[1] * window->dilation[0];
            const int column =
                x * window->stride[1] - window->pad_before[1] + tap % window->size[1] * window->dilation[1];
            if (row >= 0 && row < job->in.height && column >= 0 && column < job->in.width)
                sum += *weight * map_number(&job->in, row, column, c);
        }
    }
    sum = reference_activation(job->activation, sum);
    if (job->residual.data)
        sum += map_number(&job->residual, y, x, output);
    return job->rectifies_sum ? fmax(sum, 0) : sum;
}

// What rounding the weights, and Winograd's inputs, may cost.
static double tolerance(const Trial *trial) {
    return trial->kernels->element == ELEMENT_F32 ? 1e-4 : 0.06;
}

static void check_conv(Trial *trial, Conv *conv, Method method) {
    run_conv(trial, conv, method);
    const Map *out = &conv->job.out;
    FOR_EACH_NUMBER(out)
        expect_number(trial, out, y, x, c, reference_output(conv, y, x, c), tolerance(trial));
    expect_surroundings_intact(trial, out);
}

static void dense_or_grouped(Trial *trial) {
    const int groups = trial->seed % 4 ? 1 : 3, inputs = trial_pick(trial, 2, 13);
    const int outputs = trial_pick(trial, 1, 100 / groups);
    Conv conv = random_conv(trial, trial_window(trial), groups, inputs, outputs);
    check_conv(trial, &conv, METHOD_DIRECT);
}

static void depthwise(Trial *trial) {
    const int channels = trial_pick(trial, 2, 100);
    Conv conv = random_conv(trial, trial->seed % 2 ? three_by_three : trial_window(trial), channels, 1, 1);
    check_conv(trial, &conv, METHOD_DEPTHWISE);
}

// Sets that lack a form compute directly, so the digests also show that Winograd on levels is exact.
static void winograd(Trial *trial) {
    const int inputs = trial_pick(trial, 2, 36), outputs = trial_pick(trial, 1, 70);
    Window window = three_by_three;
    window.pad_before[0] = window.pad_after[1] = trial->seed % 3 != 0;
    for (int axis = 0; axis < 2 && trial->seed % 5 < 2; axis++)
        window.dilation[axis] = trial_pick(trial, 1, 3);
    Conv conv = random_conv(trial, window, 1, inputs, outputs);
    const Method method = trial->seed % 2 ? METHOD_WINOGRAD2 : METHOD_WINOGRAD4;
    check_conv(trial, &conv, trial->kernels->conv[method] ? method : METHOD_DIRECT);
}

static void listed_cells(Trial *trial) {
    Conv conv = random_conv(trial, three_by_three, 1, 8, trial_pick(trial, 1, 70));
    const Map *out = &conv.job.out;
    int32_t *cells = trial_memory(trial, (size_t)out->height * (size_t)out->width * sizeof *cells);
    for (int cell = 0; cell < out->height * out->width; cell += trial_pick(trial, 1, 5))
        cells[conv.job.count++] = cell;
    conv.job.cells = cells;
    run_conv(trial, &conv, METHOD_DIRECT);
    for (int i = 0; i < conv.job.count; i++) {
        const int y = cells[i] / out->width, x = cells[i] % out->width;
        for (int c = 0; c < out->channels; c++)
            expect_number(trial, out, y, x, c, reference_output(&conv, y, x, c), tolerance(trial));
    }
}

// Level 255 by weights of 127 or -127 throughout, which a 16-bit sum of pairs could not hold.
static void extreme_levels(Trial *trial) {
    if (!element_is_level(trial->kernels->element))
        return;
    const int inputs = trial->seed % 2 ? WINOGRAD_MAX_INPUTS : 64;
    Conv conv = random_conv(trial, three_by_three, 1, inputs, 2);
    ConvJob *job = &conv.job;
    job->activation.kind = ACTIVATION_NONE;
    job->out = trial_map(trial, ELEMENT_F32, job->out.height, job->out.width, 2, NULL);
    for (int c = 0; c < inputs; c++)
        quantization_set(&conv.input, c, 0, 255, 0);
    FOR_EACH_NUMBER(&job->in)
        map_set_level(&job->in, y, x, c, 255);
    for (int i = 0; i < 2 * 9 * inputs; i++)
        conv.weights[i] = i < 9 * inputs ? 127 : -127;
    // With many inputs the weights shrink to about 27, to keep the sums in range.
    const Method method = trial->seed <= 2   ? METHOD_DIRECT
                          : trial->seed <= 4 ? METHOD_WINOGRAD2
                                             : METHOD_WINOGRAD4;
    run_conv(trial, &conv, trial->kernels->conv[method] ? method : METHOD_DIRECT);
    FOR_EACH_NUMBER(&job->out) {
        const double wanted = reference_output(&conv, y, x, c);
        expect_number(trial, &job->out, y, x, c, wanted, inputs > 64 ? fabs(wanted) / 26 : 0);
    }
}

int main(void) {
    if (offramp_pool_create(3, &helpers) != OFFRAMP_OK)
        return 1;
    const struct CMUnitTest tests[] = {TRIALS(dense_or_grouped, 60), TRIALS(depthwise, 40),
                                       TRIALS(winograd, 30), TRIALS(listed_cells, 10),
                                       TRIALS(extreme_levels, 6)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    offramp_pool_free(helpers);
    return failures;
}
