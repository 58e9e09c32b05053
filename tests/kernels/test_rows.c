// The kernels on plain arrays. They too must round alike on every tier, since int8 networks use them.
#include <math.h>

#include "tests/kernels/harness.h"

typedef struct {
    int rows, columns;
    const float *in;
    float *out;
} Table;

static Table random_table(Trial *trial, float size) {
    Table table = {.rows = trial_pick(trial, 1, 35)};
    table.columns = trial_pick(trial, 1, 100);
    table.in = trial_floats(trial, table.rows * table.columns, -size, size);
    table.out = trial_floats(trial, table.rows * table.columns, 0, 0);
    return table;
}

static void expect_output(Trial *trial, const Table *table, int index, double wanted, double tolerance) {
    const Map flat = {.data = (char *)table->out, .element = ELEMENT_F32};
    expect_number(trial, &flat, 0, 0, index, wanted, tolerance);
    assert_true(table->out[(ptrdiff_t)table->rows * table->columns] == 0);
}

static void activate(Trial *trial) {
    const Table table = random_table(trial, trial->seed % 2 ? 8 : 200);
    const Activation activation = trial_activation(trial);
    const int count = table.rows * table.columns;
    trial->tier->rows->activate(activation, table.in, table.out, count);
    for (int i = 0; i < count; i++)
        expect_output(trial, &table, i, reference_activation(activation, table.in[i]), 2e-6);
}

static void combine(Trial *trial) {
    const Table table = random_table(trial, 4);
    const int count = table.rows * table.columns, a_step = trial->seed % 3 != 0,
              b_step = trial->seed % 3 != 1;
    const float *others = trial_floats(trial, count, 1, 2);
    const Arithmetic arithmetic = trial->seed % 4;
    trial->tier->rows->combine(arithmetic, table.in, a_step, others, b_step, table.out, count);
    for (int i = 0; i < count; i++) {
        const double a = table.in[a_step ? i : 0], b = others[b_step ? i : 0];
        const double results[] = {[ARITHMETIC_ADD] = a + b,
                                  [ARITHMETIC_SUBTRACT] = a - b,
                                  [ARITHMETIC_MULTIPLY] = a * b,
                                  [ARITHMETIC_DIVIDE] = a / b};
        expect_output(trial, &table, i, results[arithmetic], 0);
    }
}

static void softmax(Trial *trial) {
    const Table table = random_table(trial, trial->seed % 2 ? 3 : 300);
    trial->tier->rows->softmax(table.in, table.out, table.rows, table.columns);
    for (int first = 0; first < table.rows * table.columns; first += table.columns) {
        double sum = 0;
        for (int i = first; i < first + table.columns; i++)
            sum += exp((double)table.in[i]);
        for (int i = first; i < first + table.columns; i++)
            expect_output(trial, &table, i, exp((double)table.in[i]) / sum, 1e-6);
    }
}

static void normalize(Trial *trial) {
    const Table table = random_table(trial, 4);
    const float *gain = trial_floats(trial, table.columns, -2, 2), epsilon = 0.01F;
    const float *bias = trial->seed % 2 ? trial_floats(trial, table.columns, -1, 1) : NULL;
    trial->tier->rows->normalize(table.in, gain, bias, epsilon, table.out, table.rows, table.columns);
    for (int first = 0; first < table.rows * table.columns; first += table.columns) {
        double mean = 0, mean_square = 0;
        for (int i = first; i < first + table.columns; i++) {
            mean += (double)table.in[i] / table.columns;
            mean_square += (double)table.in[i] * table.in[i] / table.columns;
        }
        const double spread = sqrt(mean_square - mean * mean + epsilon);
        for (int i = 0; i < table.columns; i++)
            expect_output(trial, &table, first + i,
                          (table.in[first + i] - mean) / spread * gain[i] + (bias ? bias[i] : 0), 1e-5);
    }
}

static void transpose(Trial *trial) {
    const Table table = random_table(trial, 4);
    trial->tier->rows->transpose(table.in, table.columns, table.out, table.rows, table.rows, table.columns);
    for (int i = 0; i < table.rows * table.columns; i++)
        expect_output(trial, &table, i, table.in[i % table.rows * table.columns + i / table.rows], 0);
}

// bf16 holds these exactly.
static float *sixty_fourths(Trial *trial, int count) {
    float *numbers = trial_floats(trial, count, -1, 1);
    for (int i = 0; i < count; i++)
        numbers[i] = roundf(numbers[i] * 64) / 64;
    return numbers;
}

static void multiply(Trial *trial) {
    const Table table = random_table(trial, 1);
    const int depth = trial_pick(trial, 1, trial->seed % 4 ? 20 : 600);
    const float *a = sixty_fourths(trial, table.rows * depth),
                *b = sixty_fourths(trial, depth * table.columns);
    MatrixProduct *product =
        trial->kernels->multiply_matrices ? trial->kernels->multiply_matrices : trial->tier->rows->multiply;
    product(a, b, table.out, table.rows, depth, table.columns);
    for (int i = 0; i < table.rows * table.columns; i++) {
        double sum = 0;
        for (int k = 0; k < depth; k++)
            sum += (double)a[i / table.columns * depth + k] * b[k * table.columns + i % table.columns];
        expect_output(trial, &table, i, sum, 1e-5);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TRIALS(activate, 40),  TRIALS(combine, 12),   TRIALS(softmax, 10),
                                       TRIALS(normalize, 10), TRIALS(transpose, 20), TRIALS(multiply, 20)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
