#include "server/compat/kserve_http.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "proto/json.h"
#include "server/compat/kserve_data.h"
#include "server/compat/kserve_json.h"
#include "server/http/binding.h"

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

// What jansson takes at most for an object, list, member or string, for a number, and for a string's byte.
enum { PART_BYTES = 256, NUMBER_BYTES = 56, TEXT_BYTES = 3 };
// This is room for the largest file in base64.
enum { MOST_PARSED_BYTES = 112 << 20 };

static json_t *describe_error(json_t *message) {
    return json_pack("{s:o}", "error", message);
}

static ProtobufCMessage *new_request(Exchange *exchange) {
    return api_new(&exchange->region, api_method_types(&kserve_service, exchange->route.method)->input);
}

static OfframpStatus get(Exchange *exchange) {
    ProtobufCMessage *request = new_request(exchange);
    TRY(request ? binding_read_path(exchange, request) : FAIL_NO_MEMORY());
    exchange_call(exchange, exchange->route.method, request);
    return OFFRAMP_OK;
}

// Clients read only the status of these two.
static void respond_with_liveness(Exchange *exchange) {
    respond_with_message(exchange, exchange->call.reply);
    if (!((Inference__ServerLiveResponse *)exchange->call.reply)->live)
        exchange->code = MHD_HTTP_SERVICE_UNAVAILABLE;
}

static void respond_with_readiness(Exchange *exchange) {
    const bool is_ready = exchange->route.method == &kserve_methods[KSERVE_MODEL_READY]
                              ? ((Inference__ModelReadyResponse *)exchange->call.reply)->ready
                              : ((Inference__ServerReadyResponse *)exchange->call.reply)->ready;
    if (is_ready)
        respond_with_message(exchange, exchange->call.reply);
    else if (node_check_readiness(exchange->node) != OFFRAMP_OK)
        respond_with_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable", offramp_error());
    else // The call has just run on this thread, and left its cause.
        respond_with_failure(exchange, OFFRAMP_NOT_FOUND, offramp_error());
}

static OfframpStatus read_json_size(const Exchange *exchange, size_t *size) {
    const char *stated = exchange_header(exchange, JSON_LENGTH_HEADER);
    char *end = NULL;
    *size = stated ? strtoul(stated, &end, 10) : exchange->size;
    if (stated && (end == stated || *end || *size > exchange->size))
        return FAIL(OFFRAMP_INVALID, JSON_LENGTH_HEADER " must be from 0 to the body's %zu bytes",
                    exchange->size);
    return OFFRAMP_OK;
}

static size_t parsed_bytes(const char *text, size_t size) {
    size_t bytes = 0;
    for (const char *c = text; c < text + size; c++)
        bytes += *c == '{' || *c == '[' || *c == '"' ? PART_BYTES : *c == ',' ? NUMBER_BYTES : 0;
    return bytes;
}

// Parses the first `size` bytes of the body, but for `data`.
static OfframpStatus parse_around(Exchange *exchange, size_t size, ProtobufCBinaryData data, json_t **json) {
    const char *body = exchange->body, *rest = (const char *)data.data + data.len;
    const size_t after = (size_t)(body + size - rest), before = size - after - data.len;
    const size_t bytes =
        size * TEXT_BYTES + before + after + parsed_bytes(body, before) + parsed_bytes(rest, after);
    if (bytes > MOST_PARSED_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "the JSON has too many values beside the image's data");
    TRY(api_call_reserve(&exchange->call, bytes));
    char *text = REGION_NEW(&exchange->region, char, before + after);
    if (!text)
        return FAIL_NO_MEMORY();
    memcpy(mempcpy(text, body, before), rest, after);
    return json_from_text(text, before + after, json);
}

static OfframpStatus post_infer(Exchange *exchange) {
    Inference__ModelInferRequest *request = (Inference__ModelInferRequest *)new_request(exchange);
    BinaryOutputs *binary = exchange->context = REGION_NEW(&exchange->region, BinaryOutputs, 1);
    TRY(request && binary ? binding_read_path(exchange, &request->base) : FAIL_NO_MEMORY());
    size_t size;
    json_t *json;
    TRY(read_json_size(exchange, &size));
    if (size == 0)
        return FAIL(OFFRAMP_INVALID, "the request is empty, and so not JSON");
    const ProtobufCBinaryData data = data_find((ProtobufCBinaryData){size, (uint8_t *)exchange->body});
    TRY(parse_around(exchange, size, data, &json));
    const ProtobufCBinaryData tensors = {exchange->size - size, (uint8_t *)exchange->body + size};
    const OfframpStatus status =
        infer_request_from_json(json, data, tensors, &exchange->region, request, binary);
    json_decref(json);
    exchange->call.room = (ProtobufCBinaryData){exchange->size, (uint8_t *)exchange->body};
    if (status == OFFRAMP_OK)
        exchange_call(exchange, exchange->route.method, request);
    return status;
}

static void respond_with_tensors(Exchange *exchange) {
    const Inference__ModelInferResponse *response = exchange->call.reply;
    const BinaryOutputs binary = *(BinaryOutputs *)exchange->context & ((1u << response->n_outputs) - 1);
    json_t *json = infer_response_to_json(response, binary);
    if (!binary) {
        respond_with_json(exchange, json);
        return;
    }
    char *body = json_to_text(json), json_length[24];
    json_decref(json);
    size_t size = body ? strlen(body) : 0;
    snprintf(json_length, sizeof json_length, "%zu", size);
    for (size_t i = 0; body && i < response->n_outputs; i++) {
        const ProtobufCBinaryData raw = response->raw_output_contents[i];
        if (!(binary >> i & 1))
            continue;
        char *grown = realloc(body, size + raw.len + 1);
        if (grown)
            memcpy(grown + size, raw.data, raw.len);
        else
            free(body);
        body = grown;
        size += raw.len;
    }
    respond_with_bytes(exchange, "application/octet-stream", body, size);
    if (exchange->response)
        MHD_add_response_header(exchange->response, JSON_LENGTH_HEADER, json_length);
}

#define CALLS(name) .method = (&kserve_methods[KSERVE_##name])
#define INFERS ROLE_DETECT, post_infer, API_FRAME_BYTES, respond_with_tensors, CALLS(MODEL_INFER)
#define MODEL_IS_READY ROLE_ANY_KEY, get, .respond = respond_with_readiness, CALLS(MODEL_READY)

// A model's name takes all that it can of a path, so the longer patterns come first.
static const Route routes[] = {
    {"GET", "/v2", ROLE_ANY_KEY, get, CALLS(SERVER_METADATA)},
    {"GET", "/v2/health/live", ROLE_ANYONE, get, .respond = respond_with_liveness, CALLS(SERVER_LIVE)},
    {"GET", "/v2/health/ready", ROLE_ANYONE, get, .respond = respond_with_readiness, CALLS(SERVER_READY)},
    {"POST", "/v2/models/{model_name}/versions/{model_version}/infer", INFERS},
    {"POST", "/v2/models/{model_name}/infer", INFERS},
    {"GET", "/v2/models/{name}/versions/{version}/ready", MODEL_IS_READY},
    {"GET", "/v2/models/{name}/ready", MODEL_IS_READY},
    {"GET", "/v2/models/{name}/versions/{version}", ROLE_ANY_KEY, get, CALLS(MODEL_METADATA)},
    {"GET", "/v2/models/{name}", ROLE_ANY_KEY, get, CALLS(MODEL_METADATA)},
};
static const char *const prefixes[] = {"/v2", NULL};

const Dialect kserve_dialect = {prefixes, routes, COUNT_OF(routes), .describe_error = describe_error};
