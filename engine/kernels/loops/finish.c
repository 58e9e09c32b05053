// The tail of a convolution, applied while its sums are in the nearest cache.
#include "engine/kernels/loops/activation.h"
#include "engine/kernels/loops/loops.h"

INLINE Floats sum_to_number(Sums sum, Floats scale, Floats bias) {
    return HOLDS_LEVELS ? floats_fma(floats_from_ints((Ints)sum), scale, bias) : (Floats)sum + bias;
}

// The parameters after `lanes` are constant in the copies that the common layers take.
INLINE void finish_vector(const ConvJob *job, const Cells *cells, const Sums *sums, int stride, int channel,
                          int lanes, ActivationKind kind, bool has_residual, bool is_float) {
    const Floats scale = floats_load(job->filter->scale + channel);
    const Floats bias = floats_load(job->filter->bias + channel);
    const Scale out_scale = scale_for_storing(&job->out, channel);
    const Scale residual_scale = has_residual ? scale_for_loading(&job->residual, channel) : (Scale){0};
    const Activation activation = {kind, job->activation.alpha, job->activation.beta};
    const Floats lowest = floats_repeat(job->rectifies_sum ? 0 : -INFINITY);
    char *const out = job->out.data;
    const char *const residual = job->residual.data;
    const int count = cells->count;
    // A GELU's floats go on to a product that rounds them anyway.
    const bool is_coarse = ELEMENT_BYTES < 4 && (!is_float || kind == ACTIVATION_GELU);
    for (int i = 0; i < count; i++, sums += stride) {
        Floats x = activate(activation, sum_to_number(*sums, scale, bias), is_coarse);
        if (has_residual)
            x = floats_max(lowest,
                           x + numbers_load(residual + cells->residual[i], channel, residual_scale, false));
        numbers_store(out + cells->out[i], channel, lanes, x, out_scale, is_float);
    }
}

INLINE void finish_kind(const ConvJob *job, const Cells *cells, const Sums *sums, int stride, int channel,
                        int lanes, ActivationKind kind) {
    if (job->residual.data)
        finish_vector(job, cells, sums, stride, channel, lanes, kind, true, false);
    else
        finish_vector(job, cells, sums, stride, channel, lanes, kind, false, false);
}

void VARIANT(finish)(const ConvJob *job, const Block *block, const Cells *cells, const Sums *sums) {
    const ActivationKind kind = job->activation.kind;
    const bool is_float = job->out.element != ELEMENT;
    const int stride = block->vectors;
    for (int v = 0; v < stride; v++) {
        const int channel = block->first_channel + v * LANES, lanes = MIN(LANES, block->channels - v * LANES);
        if (is_float && kind == ACTIVATION_NONE && !job->residual.data)
            finish_vector(job, cells, sums + v, stride, channel, lanes, ACTIVATION_NONE, false, true);
        else if (is_float && kind == ACTIVATION_GELU && !job->residual.data)
            finish_vector(job, cells, sums + v, stride, channel, lanes, ACTIVATION_GELU, false, true);
        else if (is_float)
            finish_vector(job, cells, sums + v, stride, channel, lanes, kind, job->residual.data, true);
        else if (kind == ACTIVATION_SILU)
            finish_kind(job, cells, sums + v, stride, channel, lanes, ACTIVATION_SILU);
        else if (kind == ACTIVATION_CLIP)
            finish_kind(job, cells, sums + v, stride, channel, lanes, ACTIVATION_CLIP);
        else if (kind == ACTIVATION_NONE)
            finish_kind(job, cells, sums + v, stride, channel, lanes, ACTIVATION_NONE);
        else if (kind == ACTIVATION_HARD_SWISH)
            finish_kind(job, cells, sums + v, stride, channel, lanes, ACTIVATION_HARD_SWISH);
        else if (kind == ACTIVATION_LEAKY)
            finish_kind(job, cells, sums + v, stride, channel, lanes, ACTIVATION_LEAKY);
        else
            finish_kind(job, cells, sums + v, stride, channel, lanes, kind);
    }
}
