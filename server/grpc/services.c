#include "server/grpc/services.h"

#include <string.h>

#include "base/numbers.h"
#include "server/api/methods.h"
#include "server/compat/kserve.h"

static const struct {
    const char *name;
    const ApiService *service;
} services[] = {
    {"offramp.v1.Offramp", &offramp_service},
    {"inference.GRPCInferenceService", &kserve_service},
    {"grpc.health.v1.Health", &health_service},
    {"grpc.reflection.v1.ServerReflection", &reflection_service},
    {"grpc.reflection.v1alpha.ServerReflection", &reflection_service},
};

const char *service_name(int number) {
    return number < COUNT_OF(services) ? services[number].name : NULL;
}

const ApiMethod *services_find(const char *path, const ProtobufCMessageDescriptor **request_type) {
    for (int i = 0; *path == '/' && i < COUNT_OF(services); i++) {
        const size_t length = strlen(services[i].name);
        if (strncmp(path + 1, services[i].name, length) != 0 || path[1 + length] != '/')
            continue;
        const ApiMethod *method = api_find_method(services[i].service, path + 2 + length);
        if (method)
            *request_type = api_method_types(services[i].service, method)->input;
        return method;
    }
    return NULL;
}
