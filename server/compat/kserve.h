// The Open Inference Protocol (KServe v2). gRPC serves these methods as they are, and HTTP translates to
// them.
#ifndef OFFRAMP_SERVER_COMPAT_KSERVE_H
#define OFFRAMP_SERVER_COMPAT_KSERVE_H

#include "proto/standard/kserve.pb-c.h"
#include "server/api/call.h"

#define KSERVE_TYPE(name) (&inference__##name##__descriptor)
#define PARAMETER_IS(type) INFERENCE__INFER_PARAMETER__CHOICE_##type##_PARAM

typedef enum {
    KSERVE_SERVER_LIVE,
    KSERVE_SERVER_READY,
    KSERVE_SERVER_METADATA,
    KSERVE_MODEL_READY,
    KSERVE_MODEL_METADATA,
    KSERVE_MODEL_INFER,
} KserveMethod;

extern const ApiMethod kserve_methods[];
extern const ApiService kserve_service;

#endif
