// The services on the gRPC port.
#ifndef OFFRAMP_SERVER_GRPC_SERVICES_H
#define OFFRAMP_SERVER_GRPC_SERVICES_H

#include "server/api/call.h"

extern const ApiService health_service, reflection_service;

// Their full names, in turn. NULL after the last.
const char *service_name(int number);

// The method at "/package.Service/Method", and the type of its request. NULL if there is none.
const ApiMethod *services_find(const char *path, const ProtobufCMessageDescriptor **request_type);

#endif
