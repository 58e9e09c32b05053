// The linker sends the transports' calls of api_call_start and node_detect here.
#include "tests/fuzz/node.h"

#include <stdlib.h>
#include <string.h>

#include "proto/check.h"
#include "server/api/call.h"
#include "server/streams/streams.h"
#include "tests/fuzz/harness.h"

bool __wrap_api_call_start(ApiCall *call);
bool __real_api_call_start(ApiCall *call);
bool __wrap_node_detect(Node *node, DetectCall *call);

// A change would make each input depend on those before it, and a stream or peer would be connected to.
bool __wrap_api_call_start(ApiCall *call) {
    const ApiMethod *method = call->method;
    REQUIRE(ACCEPTS(message_check(call->request)));
    if (method->role == ROLE_ADMIN) {
        api_call_fail(call, FAIL(OFFRAMP_FORBIDDEN, "this node changes nothing"));
        return false;
    }
    ApiMethod at_once = *method;
    at_once.is_slow = false;
    call->method = &at_once;
    REQUIRE(!__real_api_call_start(call));
    call->method = method;
    return false;
}

// Finds one object in any image whose header can be read.
bool __wrap_node_detect(Node *node, DetectCall *call) {
    (void)node;
    const ProtobufCBinaryData file = call->request->image;
    free(memcpy(malloc(file.len + 1), file.len ? (void *)file.data : "", file.len));
    OfframpImageInfo image;
    call->status = offramp_image_probe(file.data, file.len, &image);
    call->message = region_string(call->region, offramp_error());
    if (call->status != OFFRAMP_OK)
        return false;
    ApiResult *result = call->result = API_NEW(call->region, result);
    result->width = image.width;
    result->height = image.height;
    result->path = result->reason = "fixed";
    result->frame_id = call->request->frame_id;
    result->cost = API_NEW(call->region, cost);
    result->cost->energy_source = "estimated";
    result->n_detections = 1;
    result->detections = API_NEW_LIST(call->region, detection, 1);
    result->detections[0]->label = "person";
    result->detections[0]->box = API_NEW(call->region, box);
    return false;
}

static OfframpStatus open_model(void *context, const char *name, PipelineModel **model) {
    (void)context, (void)name;
    return pipeline_model_open(TINY_MODEL, NULL, model);
}

static OfframpStatus open_node(Node **node) {
    static Access access;
    static NodeOptions options = {.name = "fuzz",
                                  .threads = 1,
                                  .frame_bytes = 256 << 20,
                                  .open_model = open_model,
                                  .access = &access,
                                  .meter = {.sensor = "none", .watts_per_core = 1},
                                  .stall_ms = 1e9,
                                  .results_bytes = -1};
    TRY(settings_store_open(NULL, &options.store));
    TRY(settings_store_put(options.store, MODEL_KIND, DEFAULT_MODEL, "{}"));
    TRY(keys_open(options.store, &access.keys));
    TRY(streams_create(&options.streams));
    TRY(peers_open(options.store, NULL, &options.peers));
    TRY(node_open(&options, node));
    return streams_start(options.streams, *node);
}

Node *fuzz_node(void) {
    static Node *node;
    if (!node)
        REQUIRE(ACCEPTS(open_node(&node)));
    return node;
}
