// Gathering the ranges that int8 needs.
#include <stdlib.h>

#include "base/fail.h"
#include "engine/model/model.h"

struct OfframpCalibration {
    OfframpModel *model;
    OfframpSession *session;
    Ranges *ranges;
    bool has_observed;
};

OfframpStatus offramp_calibration_create(OfframpModel *model, OfframpCalibration **calibration) {
    *calibration = NULL;
    OfframpCalibration *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->model = model;
    OfframpStatus status = offramp_session_create(model, &created->session);
    if (status == OFFRAMP_OK)
        status = ranges_create(model->network, &created->ranges);
    if (status == OFFRAMP_OK)
        *calibration = created;
    else
        offramp_calibration_free(created);
    return status;
}

void offramp_calibration_free(OfframpCalibration *calibration) {
    if (!calibration)
        return;
    ranges_free(calibration->ranges);
    offramp_session_free(calibration->session);
    free(calibration);
}

OfframpStatus offramp_calibration_observe(OfframpCalibration *calibration, const OfframpImage *image,
                                          int size, OfframpPool *pool) {
    TRY(offramp_session_begin(calibration->session, image, &(OfframpInput){OFFRAMP_FP32, size, false}));
    TRY(runner_observe(session_runner(calibration->session), calibration->ranges, pool));
    calibration->has_observed = true;
    return OFFRAMP_OK;
}

OfframpStatus offramp_calibration_apply(const OfframpCalibration *calibration) {
    OfframpModel *model = calibration->model;
    if (!calibration->has_observed)
        return FAIL(OFFRAMP_INVALID, "a calibration needs at least one image");
    char *text;
    TRY(ranges_encode(calibration->ranges, &text));
    OfframpStatus status = network_calibrate(model->network, text);
    if (status == OFFRAMP_OK)
        status = onnx_set_metadata(model->file, METADATA_CALIBRATION, text);
    free(text);
    model->info.precisions[OFFRAMP_INT8] = network_supports(model->network, OFFRAMP_INT8);
    return status;
}
