// The methods of offramp.proto's service. HTTP's routes, gRPC, roles and the OpenAPI document all come from
// this table, so a new method is an rpc in that file and a row here.
#ifndef OFFRAMP_SERVER_API_METHODS_H
#define OFFRAMP_SERVER_API_METHODS_H

#include "server/api/call.h"

extern const ApiService offramp_service;

#endif
