// A frame and its result as KServe's tensors.
#ifndef OFFRAMP_SERVER_COMPAT_KSERVE_TENSORS_H
#define OFFRAMP_SERVER_COMPAT_KSERVE_TENSORS_H

#include "server/compat/kserve.h"

// Lists the input and the outputs.
OfframpStatus tensors_describe(Region *region, Inference__ModelMetadataResponse *metadata);

// Checks which outputs the call's request asks for, and gives its input as an image file.
OfframpStatus tensors_read(ApiCall *call, ProtobufCBinaryData *image);

// Adds the outputs that were asked for, or all, as raw contents.
OfframpStatus tensors_write(const Inference__ModelInferRequest *request, const ApiResult *result,
                            Region *region, Inference__ModelInferResponse *response);

#endif
