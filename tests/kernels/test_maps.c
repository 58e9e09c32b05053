// The kernels on maps that have no weights.
#include <math.h>

#include "tests/kernels/harness.h"

#define TOLERANCE 1e-5

static Map random_map(Trial *trial, Element element) {
    const int height = trial_pick(trial, 1, 6), width = trial_pick(trial, 1, 19);
    return trial_map(trial, element, height, width, trial_pick(trial, 1, 90), NULL);
}

static Map map_like(Trial *trial, const Map *map, Element element) {
    return trial_map(trial, element, map->height, map->width, map->channels, NULL);
}

static Element own_or_float(Trial *trial) {
    return trial_pick(trial, 0, 2) ? trial->kernels->element : ELEMENT_F32;
}

static void run_rows(Trial *trial, Kernel *kernel, const void *job, const Map *out) {
    const int middle = trial_pick(trial, 0, out->height);
    kernel(job, middle, out->height, NULL);
    kernel(job, 0, middle, NULL);
    expect_surroundings_intact(trial, out);
}

static void blend(Trial *trial) {
    BlendJob job = {.a = random_map(trial, own_or_float(trial)), .multiplies = trial->seed % 2};
    job.activation = trial_activation(trial);
    job.out = map_like(trial, &job.a, own_or_float(trial));
    if (trial->seed % 3)
        job.b = map_like(trial, &job.a, trial->kernels->element);
    if (trial->seed % 5 == 0)
        job.b.row_stride = job.b.cell_stride = 0;
    if (trial_pick(trial, 0, 1)) {
        job.scale = trial_floats(trial, job.a.channels, -1, 1);
        job.shift = trial_floats(trial, job.a.channels, -1, 1);
    }
    run_rows(trial, trial->kernels->blend, &job, &job.out);
    FOR_EACH_NUMBER(&job.out) {
        double wanted = map_number(&job.a, y, x, c);
        if (job.scale)
            wanted = wanted * job.scale[c] + job.shift[c];
        if (job.b.data)
            wanted =
                job.multiplies ? wanted * map_number(&job.b, y, x, c) : wanted + map_number(&job.b, y, x, c);
        expect_number(trial, &job.out, y, x, c, reference_activation(job.activation, wanted), TOLERANCE);
    }
}

static double reference_pool(const PoolJob *job, int y, int x, int channel, bool takes_largest) {
    const Window *window = &job->window;
    double sum = 0, largest = -INFINITY;
    int count = 0;
    for (int i = 0; i < window->size[0]; i++) {
        for (int j = 0; j < window->size[1]; j++) {
            const int row = y * window->stride[0] - window->pad_before[0] + i * window->dilation[0];
            const int column = x * window->stride[1] - window->pad_before[1] + j * window->dilation[1];
            const bool is_inside = row >= 0 && row < job->in.height && column >= 0 && column < job->in.width;
            count += is_inside || job->counts_padding;
            if (is_inside) {
                sum += map_number(&job->in, row, column, channel);
                largest = fmax(largest, map_number(&job->in, row, column, channel));
            }
        }
    }
    return takes_largest ? largest : sum / count;
}

static void pools(Trial *trial) {
    const bool takes_largest = trial->seed % 2;
    const Element element = trial->kernels->element;
    PoolJob job = {.window = trial_window(trial), .counts_padding = trial->seed % 4 == 0};
    job.out =
        trial_map(trial, takes_largest ? element : own_or_float(trial), 5, 7, trial_pick(trial, 1, 90), NULL);
    job.in = trial_map(trial, element, window_inputs(&job.window, 0, job.out.height),
                       window_inputs(&job.window, 1, job.out.width), job.out.channels, NULL);
    if (takes_largest)
        job.out.levels = job.in.levels;
    run_rows(trial, takes_largest ? trial->kernels->max_pool : trial->kernels->mean_pool, &job, &job.out);
    FOR_EACH_NUMBER(&job.out)
        expect_number(trial, &job.out, y, x, c, reference_pool(&job, y, x, c, takes_largest), TOLERANCE);
}

static Sample *random_samples(Trial *trial, int count, int length, bool mixes) {
    Sample *samples = trial_memory(trial, (size_t)count * sizeof *samples);
    for (int i = 0; i < count; i++) {
        const int low = trial_pick(trial, 0, length - 1);
        samples[i] = (Sample){low, MIN(low + 1, length - 1), trial_uniform(trial, 0, mixes)};
    }
    return samples;
}

static double reference_mix(const Map *in, int y, Sample column, int channel) {
    return (1.0 - column.weight) * map_number(in, y, column.low, channel) +
           column.weight * map_number(in, y, column.high, channel);
}

static void resample(Trial *trial) {
    const bool mixes = trial->seed % 2;
    ResampleJob job = {.in = random_map(trial, trial->kernels->element)};
    job.out = trial_map(trial, job.in.element, 4, 9, job.in.channels, NULL);
    job.out.levels = job.in.levels;
    job.rows = random_samples(trial, job.out.height, job.in.height, mixes);
    job.columns = random_samples(trial, job.out.width, job.in.width, mixes);
    run_rows(trial, mixes ? trial->kernels->bilinear : trial->kernels->nearest, &job, &job.out);
    FOR_EACH_NUMBER(&job.out) {
        const Sample row = job.rows[y];
        expect_number(trial, &job.out, y, x, c,
                      (1.0 - row.weight) * reference_mix(&job.in, row.low, job.columns[x], c) +
                          row.weight * reference_mix(&job.in, row.high, job.columns[x], c),
                      TOLERANCE);
    }
}

static void shuffle(Trial *trial) {
    const int groups = trial->seed % 3 ? 2 : 3, per_group = trial_pick(trial, 1, 100);
    Quantization from, to;
    const ShuffleJob job = {trial_map(trial, trial->kernels->element, 2, 3, groups * per_group, &from),
                            trial_map(trial, trial->kernels->element, 2, 3, groups * per_group, &to), groups};
    run_rows(trial, trial->kernels->shuffle, &job, &job.out);
    FOR_EACH_NUMBER(&job.out) {
        const int source = c % groups * per_group + c / groups;
        quantization_copy(&to, c, &from, source);
        expect_number(trial, &job.out, y, x, c, map_number(&job.in, y, x, source), 0);
    }
}

static void pixels(Trial *trial) {
    const int width = trial_pick(trial, 1, 40);
    Quantization bytes, levels;
    PixelJob job = {.in = trial_map(trial, ELEMENT_U8, 2, width, 4, &bytes),
                    .out = trial_map(trial, trial->kernels->element, 2, width, 4, &levels),
                    .swaps_red_and_blue = trial->seed % 2,
                    .scale = {0.5F, 0.25F, 2},
                    .shift = {-1, 0, 3}};
    job.in.cell_stride = 4;
    job.out.cell_stride = 4 * element_size(job.out.element);
    for (int c = 0; c < 4; c++) {
        quantization_set(&bytes, c, 0, 255, 0);
        quantization_set(&levels, c, 0, 255, 0);
    }
    trial->kernels->pixels(&job, 0, 2, NULL);
    job.out.channels = 3;
    FOR_EACH_NUMBER(&job.out) {
        const double pixel = map_number(&job.in, y, x, job.swaps_red_and_blue ? 2 - c : c);
        expect_number(trial, &job.out, y, x, c,
                      element_is_level(job.out.element) ? pixel : pixel * job.scale[c] + job.shift[c], 0);
    }
}

static void mark_cells(Trial *trial) {
    const Map map = random_map(trial, ELEMENT_F32);
    const float threshold = trial_uniform(trial, 2, 4);
    uint8_t *marks = trial_memory(trial, (size_t)map.height * (size_t)map.width);
    int unexplained = trial->kernels->mark_cells(&map, threshold, marks);
    for (int cell = 0; cell < map.height * map.width; cell++) {
        bool passes = false;
        for (int c = 0; c < map.channels; c++)
            passes |= map_number(&map, cell / map.width, cell % map.width, c) >= threshold;
        assert_int_equal(marks[cell], passes);
        unexplained -= passes;
    }
    assert_int_equal(unexplained, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TRIALS(blend, 60),   TRIALS(pools, 40),  TRIALS(resample, 20),
                                       TRIALS(shuffle, 30), TRIALS(pixels, 20), TRIALS(mark_cells, 30)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
