#include "server/api/call.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"

enum { MOST_SLOW_CALLS = 64 };
// The longest deadline that a frame may have.
#define LONGEST_TIMEOUT_MS 3.6e6

static atomic_int slow_calls;

const ApiMethod *api_find_method(const ApiService *service, const char *name) {
    for (int i = 0; i < service->count; i++)
        if (strcmp(service->methods[i].name, name) == 0)
            return &service->methods[i];
    return NULL;
}

const ProtobufCMethodDescriptor *api_method_types(const ApiService *service, const ApiMethod *method) {
    return protobuf_c_service_descriptor_get_method_by_name(service->type, method->name);
}

void api_call_fail(ApiCall *call, OfframpStatus status) {
    const char *message = region_string(call->frame.region, offramp_error());
    call->frame.status = status;
    call->frame.message = message ? message : "out of memory";
}

OfframpStatus api_call_authorize(ApiCall *call, Role role, const Caller *caller) {
    return access_check(node_access(call->node), role, caller, &call->grant);
}

OfframpStatus api_call_check_grant(const ApiCall *call) {
    return access_check_again(node_access(call->node), &call->grant);
}

static void run(ApiCall *call) {
    OfframpStatus status = api_call_check_grant(call);
    if (status == OFFRAMP_OK)
        status = call->method->run(call);
    if (status != OFFRAMP_OK)
        api_call_fail(call, status);
}

static void *run_slowly(void *argument) {
    ApiCall *call = argument;
    run(call);
    call->frame.done(&call->frame);
    atomic_fetch_sub(&slow_calls, 1);
    return NULL;
}

// The call has been counted before the node is asked, so api_wait_for_slow_calls cannot miss it.
static OfframpStatus start_thread(ApiCall *call, int others) {
    if (node_is_draining(call->node))
        return FAIL(OFFRAMP_BUSY, "the node is stopping");
    pthread_t thread;
    if (others >= MOST_SLOW_CALLS || pthread_create(&thread, NULL, run_slowly, call) != 0)
        return FAIL(OFFRAMP_BUSY, "too many calls are waiting for the node's disk");
    pthread_detach(thread);
    return OFFRAMP_OK;
}

bool api_call_start(ApiCall *call) {
    if (!call->method->is_slow) {
        run(call);
        return call->is_pending;
    }
    const OfframpStatus status = start_thread(call, atomic_fetch_add(&slow_calls, 1));
    if (status != OFFRAMP_OK) {
        atomic_fetch_sub(&slow_calls, 1);
        api_call_fail(call, status);
    }
    return status == OFFRAMP_OK;
}

void api_call_finish(ApiCall *call) {
    if (call->frame.result)
        call->reply = call->frame.result;
    const OfframpStatus status = call->method->finish ? call->method->finish(call) : OFFRAMP_OK;
    if (status != OFFRAMP_OK)
        api_call_fail(call, status);
}

OfframpStatus api_call_reserve(ApiCall *call, size_t bytes) {
    TRY(node_reserve_bytes(call->node, bytes));
    call->reserved_bytes += bytes;
    return OFFRAMP_OK;
}

OfframpStatus api_call_frame(ApiCall *call, ApiDetectRequest *request, OfframpTask task) {
    const double timeout_ms = fmin(call->timeout_ms, LONGEST_TIMEOUT_MS);
    if (timeout_ms > 0 && timeout_ms < API_GET(request, deadline_ms, INFINITY))
        API_SET(request, deadline_ms, timeout_ms);
    if (!request->source)
        request->source = *call->grant.source ? call->grant.source : request->offloaded_by;
    call->frame.request = request;
    call->frame.task = task;
    call->is_pending = node_detect(call->node, &call->frame);
    return OFFRAMP_OK;
}

void api_wait_for_slow_calls(void) {
    while (atomic_load(&slow_calls) > 0)
        usleep(1000);
}
