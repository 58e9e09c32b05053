// An inference request and its response as KServe's HTTP has them: JSON, and then any binary tensors.
#ifndef OFFRAMP_SERVER_COMPAT_KSERVE_JSON_H
#define OFFRAMP_SERVER_COMPAT_KSERVE_JSON_H

#include <jansson.h>

#include "server/compat/kserve.h"

// Bit i is set if output i is to follow the JSON.
typedef uint32_t BinaryOutputs;

// Fills in the call's request. It may point into `data`, which data_find has taken out of the JSON and which
// is overwritten, or into `tensors`, which came after the JSON.
OfframpStatus infer_request_from_json(const json_t *json, ProtobufCBinaryData data,
                                      ProtobufCBinaryData tensors, Region *region,
                                      Inference__ModelInferRequest *request, BinaryOutputs *binary);

json_t *infer_response_to_json(const Inference__ModelInferResponse *response, BinaryOutputs binary);

#endif
