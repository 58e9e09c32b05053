#include "server/api/errors.h"

#include "base/log.h"

static const ErrorKind kinds[] = {
    [OFFRAMP_INVALID] = {"invalid", 400, GRPC_INVALID_ARGUMENT},
    [OFFRAMP_UNSUPPORTED] = {"unsupported", 400, GRPC_INVALID_ARGUMENT},
    [OFFRAMP_TOO_LARGE] = {"too_large", 413, GRPC_RESOURCE_EXHAUSTED},
    [OFFRAMP_IMPOSSIBLE] = {"impossible", 422, GRPC_FAILED_PRECONDITION},
    [OFFRAMP_NOT_FOUND] = {"not_found", 404, GRPC_NOT_FOUND},
    [OFFRAMP_BUSY] = {"overloaded", 429, GRPC_RESOURCE_EXHAUSTED},
    [OFFRAMP_CANCELLED] = {"deadline_missed", 504, GRPC_DEADLINE_EXCEEDED},
    [OFFRAMP_NO_MEMORY] = {"no_memory", 500, GRPC_INTERNAL},
    [OFFRAMP_SYSTEM] = {"system", 500, GRPC_INTERNAL},
    [OFFRAMP_UNAUTHENTICATED] = {"unauthenticated", 401, GRPC_UNAUTHENTICATED},
    [OFFRAMP_FORBIDDEN] = {"forbidden", 403, GRPC_PERMISSION_DENIED},
    [OFFRAMP_CONFLICT] = {"conflict", 409, GRPC_FAILED_PRECONDITION},
    [OFFRAMP_STALE] = {"stale", 412, GRPC_ABORTED},
};

const ErrorKind *api_report_error(const Node *node, OfframpStatus status, const char *message) {
    static const ErrorKind stopping = {"stopping", 503, GRPC_UNAVAILABLE};
    if (kinds[status].grpc == GRPC_INTERNAL)
        LOG_ERROR("%s", message);
    return status == OFFRAMP_BUSY && node_is_draining(node) ? &stopping : &kinds[status];
}
