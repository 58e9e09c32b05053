// How pixels become the first layer's numbers. The settings come first, then what the graph shows, then what
// is usual in the family.
#include <math.h>
#include <strings.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/model/model.h"

// Leaves `numbers` as they are if the settings lack the key.
static OfframpStatus read_triple(const OfframpModel *model, const char *key, float numbers[3]) {
    json_t *triple = settings_input(model, key);
    double read[3];
    if (triple && json_unpack(triple, "[FFF!]", &read[0], &read[1], &read[2]))
        return FAIL(OFFRAMP_INVALID, "the %s must be three numbers", key);
    for (int i = 0; triple && i < 3; i++)
        numbers[i] = (float)read[i];
    return OFFRAMP_OK;
}

static OfframpStatus apply_settings(const OfframpModel *model, Preprocessing *chosen) {
    const char *channels = json_string_value(settings_input(model, "channels"));
    if (channels && strcasecmp(channels, "rgb") != 0 && strcasecmp(channels, "bgr") != 0)
        return FAIL(OFFRAMP_INVALID, "the channels must be rgb or bgr, not \"%s\"", channels);
    if (channels)
        chosen->is_bgr = !strcasecmp(channels, "bgr");
    float pad[3] = {chosen->pad[0], chosen->pad[1], chosen->pad[2]};
    TRY(read_triple(model, "pad", pad));
    for (int i = 0; i < 3; i++)
        chosen->pad[i] = (uint8_t)lrintf(CLAMP(pad[i], 0, UINT8_MAX));
    TRY(read_triple(model, "mean", chosen->mean));
    return read_triple(model, "std", chosen->std);
}

// A graph that normalises by itself takes pixels as they are, or from 0 to 1. Its constants tell which.
static float input_range(const InputStage *stage) {
    return stage->takes_bytes || fabsf(stage->mean[0]) > 2 || fabsf(stage->std[0]) > 8 ? 1 : UINT8_MAX;
}

static void tell(OfframpModel *model, const Preprocessing *chosen, bool is_self_contained) {
    const float *mean = chosen->mean, *std = chosen->std;
    model_assume(model,
                 "As is usual for %s models%s, it is given %s pixels with mean %g,%g,%g and std %g,%g,%g "
                 "(--channels, --mean and --std change that).",
                 model->head.family, is_self_contained ? " that normalise their own input" : "",
                 chosen->is_bgr ? "BGR" : "RGB", mean[0], mean[1], mean[2], std[0], std[1], std[2]);
}

OfframpStatus preprocessing_choose(OfframpModel *model, const InputStage *stage) {
    Preprocessing *chosen = &model->preprocessing;
    *chosen = model->head.preprocessing;
    const bool is_self_contained = stage->normalizes || stage->takes_bytes;
    for (int i = 0; is_self_contained && i < 3; i++) {
        chosen->mean[i] = 0;
        chosen->std[i] = input_range(stage);
    }
    TRY(apply_settings(model, chosen));

    const bool has_mean = settings_input(model, "mean"), has_std = settings_input(model, "std");
    if (chosen->fit == FIT_CROP && stage->is_channels_last && !is_self_contained && !(has_mean && has_std))
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "it is a classifier with a channels-last input, and those have no usual "
                    "normalisation. Give the one that it was trained with, as in --mean 127.5,127.5,127.5 "
                    "--std 127.5,127.5,127.5");
    if (model->head.kind != HEAD_UNKNOWN && !(has_mean && has_std && settings_input(model, "channels")))
        tell(model, chosen, is_self_contained);

    for (int i = 0; i < 3; i++) {
        chosen->mean[i] += stage->mean[i] * chosen->std[i];
        chosen->std[i] *= stage->std[i];
        if (!isfinite(chosen->mean[i]) || !isnormal(chosen->std[i]))
            return FAIL(OFFRAMP_INVALID, "the mean must be finite, and the std must not be 0");
    }
    return OFFRAMP_OK;
}
