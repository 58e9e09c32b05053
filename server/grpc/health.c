// grpc.health.v1. Every service is as well as the node is.
#include <stdatomic.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "proto/standard/health.pb-c.h"
#include "server/grpc/services.h"

typedef Grpc__Health__V1__HealthCheckRequest Request;
typedef Grpc__Health__V1__HealthCheckResponse Response;
#define HEALTH(state) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##state

static Grpc__Health__V1__HealthCheckResponse__ServingStatus health_of(const ApiCall *call) {
    const char *name = ((const Request *)call->request)->service;
    bool is_known = !*name;
    for (int i = 0; service_name(i); i++)
        is_known |= strcmp(service_name(i), name) == 0;
    if (!is_known)
        return HEALTH(SERVICE_UNKNOWN);
    return node_check_readiness(call->node) == OFFRAMP_OK ? HEALTH(SERVING) : HEALTH(NOT_SERVING);
}

static OfframpStatus begin(ApiCall *call) {
    call->reply = api_new(call->frame.region, &grpc__health__v1__health_check_response__descriptor);
    return call->reply ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus check(ApiCall *call) {
    TRY(begin(call));
    Response *response = call->reply;
    response->status = health_of(call);
    if (response->status == HEALTH(SERVICE_UNKNOWN))
        return FAIL(OFFRAMP_NOT_FOUND, "there is no service \"%.64s\"", ((Request *)call->request)->service);
    return OFFRAMP_OK;
}

// It needs no waking, because the server's sweep asks every feed.
static OfframpStatus next_change(ApiCall *call, Region *region, ProtobufCMessage **reply) {
    (void)region;
    Response *latest = call->reply;
    const Grpc__Health__V1__HealthCheckResponse__ServingStatus health = health_of(call);
    *reply = latest->status == health ? NULL : &latest->base;
    latest->status = health;
    return OFFRAMP_OK;
}

// Watching needs no key, so watchers must not be able to take every call or connection.
enum { MOST_WATCHERS = 512 };
static atomic_int watchers;

static void end_watch(ApiCall *call) {
    (void)call;
    atomic_fetch_sub(&watchers, 1);
}

static OfframpStatus watch(ApiCall *call) {
    TRY(begin(call));
    if (atomic_fetch_add(&watchers, 1) < MOST_WATCHERS)
        return OFFRAMP_OK;
    end_watch(call);
    return FAIL(OFFRAMP_BUSY, "%d clients watch the node's health, which is the limit", MOST_WATCHERS);
}

static const ApiMethod methods[] = {
    {"Check", ROLE_ANYONE, .run = check},
    {"Watch", ROLE_ANYONE, watch, .next = next_change, .end = end_watch},
};

const ApiService health_service = {&grpc__health__v1__health__descriptor, methods, COUNT_OF(methods)};
