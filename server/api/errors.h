// What each failure is called on each transport.
#ifndef OFFRAMP_SERVER_API_ERRORS_H
#define OFFRAMP_SERVER_API_ERRORS_H

#include "server/node/node.h"

typedef enum {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
} GrpcCode;

typedef struct {
    const char *name; // An Error's `code`.
    unsigned http;
    GrpcCode grpc;
} ErrorKind;

// For a failure that is about to be sent. One that is the node's own fault is logged too.
const ErrorKind *api_report_error(const Node *node, OfframpStatus status, const char *message);

#endif
