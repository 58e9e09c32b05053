#ifndef OFFRAMP_ENGINE_KERNELS_LOOPS_ACTIVATION_H
#define OFFRAMP_ENGINE_KERNELS_LOOPS_ACTIVATION_H

#include <math.h>
#include <stdbool.h>

#include "engine/kernels/isa/vector.h"
#include "engine/kernels/rows.h"

INLINE Floats floats_clamp(Floats x, float low, float high) {
    return floats_min(floats_max(x, floats_repeat(low)), floats_repeat(high));
}

INLINE Floats polynomial(Floats x, const float *coefficients, int degree) {
    Floats sum = floats_repeat(coefficients[degree]);
    UNROLL for (int i = degree - 1; i >= 0; i--) sum = floats_fma(sum, x, floats_repeat(coefficients[i]));
    return sum;
}

// 2^x, within 2 units in the last place. The clamp keeps what follows clear of subnormals, which are slow.
INLINE Floats floats_exp2(Floats x) {
    static const float minimax[] = {
        1, 0.693151312F, 0.240164444F, 0.0557999371F, 0.00901699679F, 0.0018671459F};
    x = floats_clamp(x, -100, 100);
    const Floats whole = floats_floor(x);
    return floats_times_power(polynomial(x - whole, minimax, 5), whole);
}

// numerator / (1 + exp(-x))
INLINE Floats over_logistic(Floats numerator, Floats x) {
    return numerator / (1 + floats_exp2(x * -(float)M_LOG2E));
}

// SiLU and GELU are ReLU plus a bump in |x|, here as a parabola on each unit step of `size`. The error is
// under 0.003, well inside what 8 bits keep, and it takes half the time.
INLINE Floats relu_with_bump(Floats x, Floats size, const float bump[3][8]) {
    size = floats_min(size, floats_repeat(7.999F));
    const Ints piece = floats_truncate(size);
    const Floats slope = floats_fma(floats_lookup(bump[2], piece), size, floats_lookup(bump[1], piece));
    return floats_fma(slope, size, floats_lookup(bump[0], piece)) + floats_max(x, floats_repeat(0));
}

INLINE Floats coarse_silu(Floats x) {
    static const float bump[3][8] = {
        {0, -0.1429198F, -0.4472857F, -0.5697127F, -0.4863288F, -0.3381636F, -0.2082367F, -0.1183937F},
        {-0.4875532F, -0.207656F, 0.1090802F, 0.1966037F, 0.1558337F, 0.09630204F, 0.05266704F, 0.0267979F},
        {0.2199417F, 0.08029204F, -0.002424087F, -0.01804131F, -0.01305499F, -0.007070413F, -0.003404838F,
         -0.001541958F}};
    return relu_with_bump(x, floats_abs(x), bump);
}

INLINE Floats coarse_gelu(Floats x) {
    static const float bump[3][8] = {
        {0, -0.04330302F, -0.2142577F, -0.3971165F, -0.4055616F, -0.2633761F, -0.1166035F, -0.03660073F},
        {-0.2473994F, -0.1654946F, 0.006578712F, 0.1319559F, 0.1381409F, 0.08143419F, 0.03212288F,
         0.009002276F},
        {0.09344404F, 0.05403415F, 0.01051716F, -0.01100791F, -0.01202871F, -0.006370407F, -0.002226482F,
         -0.000555505F}};
    return relu_with_bump(x, floats_abs(x + x), bump);
}

// With erfc from Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
INLINE Floats gelu(Floats x) {
    static const float series[] = {0, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F};
    const Floats size = floats_abs(x), z = size * (float)M_SQRT1_2;
    const Floats complement =
        polynomial(1 / (1 + 0.3275911F * z), series, 5) * floats_exp2(z * z * -(float)M_LOG2E);
    return floats_max(x, floats_repeat(0)) - 0.5F * size * complement;
}

INLINE Floats activate(Activation activation, Floats x, bool is_coarse) {
    switch (activation.kind) {
    case ACTIVATION_CLIP:
        return floats_clamp(x, activation.alpha, activation.beta);
    case ACTIVATION_LEAKY:
        return floats_select(x < 0, x * activation.alpha, x);
    case ACTIVATION_SILU:
        return is_coarse ? coarse_silu(x) : over_logistic(x, x);
    case ACTIVATION_SIGMOID:
        return over_logistic(floats_repeat(1), x);
    case ACTIVATION_HARD_SIGMOID:
        return floats_clamp(x * activation.alpha + activation.beta, 0, 1);
    case ACTIVATION_HARD_SWISH:
        return x * floats_clamp(x * (1.0F / 6) + 0.5F, 0, 1);
    case ACTIVATION_GELU:
        return is_coarse ? coarse_gelu(x) : gelu(x);
    default:
        return x;
    }
}

#endif
