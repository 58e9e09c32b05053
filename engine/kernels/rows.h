// Vector kernels over plain float arrays, for the operators that do not run on maps.
#ifndef OFFRAMP_ENGINE_KERNELS_ROWS_H
#define OFFRAMP_ENGINE_KERNELS_ROWS_H

#include <stddef.h>

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_CLIP,         // To [alpha, beta]. ReLU is one.
    ACTIVATION_LEAKY,        // Slope alpha below 0.
    ACTIVATION_SILU,         // x * sigmoid(x)
    ACTIVATION_SIGMOID,      // 1 / (1 + exp(-x))
    ACTIVATION_HARD_SIGMOID, // alpha * x + beta, clipped to [0, 1]
    ACTIVATION_HARD_SWISH,   // x * clip(x / 6 + 1 / 2, 0, 1)
    ACTIVATION_GELU,         // x * (1 + erf(x / sqrt(2))) / 2
} ActivationKind;

typedef struct {
    ActivationKind kind;
    float alpha, beta;
} Activation;

typedef enum { ARITHMETIC_ADD, ARITHMETIC_SUBTRACT, ARITHMETIC_MULTIPLY, ARITHMETIC_DIVIDE } Arithmetic;

// out[rows, columns] = a[rows, depth] x b[depth, columns], all dense.
typedef void MatrixProduct(const float *a, const float *b, float *out, ptrdiff_t rows, ptrdiff_t depth,
                           ptrdiff_t columns);

// Strides and steps count floats.
typedef struct {
    void (*activate)(Activation activation, const float *in, float *out, ptrdiff_t count);
    // A step is 1, or 0 to repeat one number.
    void (*combine)(Arithmetic arithmetic, const float *a, int a_step, const float *b, int b_step, float *out,
                    ptrdiff_t count);
    void (*softmax)(const float *in, float *out, ptrdiff_t rows, ptrdiff_t columns);
    // Each row to zero mean and unit variance, times `gain`, plus `bias` unless that is NULL.
    void (*normalize)(const float *in, const float *gain, const float *bias, float epsilon, float *out,
                      ptrdiff_t rows, ptrdiff_t columns);
    // out[column * out_stride + row] = in[row * in_stride + column]
    void (*transpose)(const float *in, ptrdiff_t in_stride, float *out, ptrdiff_t out_stride, ptrdiff_t rows,
                      ptrdiff_t columns);
    MatrixProduct *multiply;
} RowKernels;

#endif
