#include "server/http/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/decode.h"
#include "proto/json.h"
#include "server/http/form.h"

// A form may wrap the largest image in this much more.
enum { JSON_BYTES = 64 * 1024, FRAME_BYTES = IMAGE_MAX_BYTES + JSON_BYTES };

static OfframpStatus read_image_form(Exchange *exchange, ApiDetectRequest *request) {
    Form form;
    TRY(exchange_read_form(exchange, &form));
    for (const FormPart *part = form.parts; part < form.parts + form.count; part++) {
        if (!part->is_file && strcmp(part->name, "image") != 0 && strcmp(part->name, "file") != 0)
            TRY(message_set_from_query(&request->base, part->name, part->data, &exchange->region));
        else if (request->has_image)
            return FAIL(OFFRAMP_INVALID, "the form has more than one image; send each in its own request");
        else
            API_SET(request, image, ((ProtobufCBinaryData){part->size, (uint8_t *)part->data}));
    }
    return request->has_image ? OFFRAMP_OK
                              : FAIL(OFFRAMP_INVALID, "the form has no file, and no part named image");
}

void respond_with_outcome(Exchange *exchange) {
    const DetectCall *call = &exchange->call;
    if (call->status == OFFRAMP_OK)
        respond_with_message(exchange, &call->result->base);
    else
        respond_with_failure(exchange, call->status, call->message);
}

static OfframpStatus post_frame(Exchange *exchange, OfframpTask task) {
    ApiDetectRequest *request = API_NEW(&exchange->region, detect_request);
    if (!request)
        return FAIL_NO_MEMORY();
    TRY(exchange_read_query(exchange, &request->base));
    if (exchange_has_form(exchange))
        TRY(read_image_form(exchange, request));
    else
        API_SET(request, image, ((ProtobufCBinaryData){exchange->size, (uint8_t *)exchange->body}));
    exchange->call.request = request;
    exchange->call.task = task;
    exchange->is_queued = node_detect(exchange->node, &exchange->call);
    if (!exchange->is_queued)
        respond_with_outcome(exchange);
    return OFFRAMP_OK;
}

static OfframpStatus post_detect(Exchange *exchange) {
    return post_frame(exchange, OFFRAMP_DETECTOR);
}

static OfframpStatus post_classify(Exchange *exchange) {
    return post_frame(exchange, OFFRAMP_CLASSIFIER);
}

// A budget that was meant for a source must not land on the node.
static OfframpStatus refuse_query(const Exchange *exchange) {
    if (MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) > 0)
        return FAIL(OFFRAMP_INVALID, "a budget takes no query; a source's is at /v1/sources/NAME/budget");
    return OFFRAMP_OK;
}

static OfframpStatus get_budget(Exchange *exchange) {
    ApiBudget *budget;
    TRY(refuse_query(exchange));
    TRY(node_get_budget(exchange->node, exchange->source, &exchange->region, &budget));
    respond_with_message(exchange, &budget->base);
    return OFFRAMP_OK;
}

static OfframpStatus send_update(Exchange *exchange, ApiBudgetUpdate *update) {
    ApiBudget *budget;
    TRY(refuse_query(exchange));
    update->source = exchange->source;
    TRY(node_update_budget(exchange->node, update, &exchange->region, &budget));
    respond_with_message(exchange, &budget->base);
    return OFFRAMP_OK;
}

// As in a JSON merge patch, null clears a field.
static OfframpStatus read_update(json_t *json, Region *region, ApiBudgetUpdate *update) {
    update->budget = API_NEW(region, budget);
    update->clear = REGION_NEW(region, char *, json_object_size(json));
    if (!update->budget || !update->clear)
        return FAIL_NO_MEMORY();
    TRY(message_from_json(&update->budget->base, json, region));
    const ProtobufCMessageDescriptor *type = API_TYPE(budget);
    for (unsigned i = 0; i < type->n_fields; i++)
        if (json_is_null(json_object_get(json, type->fields[i].name)))
            update->clear[update->n_clear++] = (char *)type->fields[i].name;
    return OFFRAMP_OK;
}

static OfframpStatus change_budget(Exchange *exchange, bool merge) {
    ApiBudgetUpdate update = OFFRAMP__V1__BUDGET_UPDATE__INIT;
    API_SET(&update, merge, merge);
    json_t *json;
    TRY(json_from_text(exchange->body, exchange->size, &json));
    const OfframpStatus status = read_update(json, &exchange->region, &update);
    json_decref(json);
    return status == OFFRAMP_OK ? send_update(exchange, &update) : status;
}

static OfframpStatus put_budget(Exchange *exchange) {
    return change_budget(exchange, false);
}

static OfframpStatus patch_budget(Exchange *exchange) {
    return change_budget(exchange, true);
}

static OfframpStatus delete_budget(Exchange *exchange) {
    ApiBudgetUpdate update = OFFRAMP__V1__BUDGET_UPDATE__INIT;
    return send_update(exchange, &update);
}

static OfframpStatus post_boost(Exchange *exchange) {
    ApiBoostRequest request = OFFRAMP__V1__BOOST_REQUEST__INIT;
    TRY(exchange_read_query(exchange, &request.base));
    if (exchange->size > 0)
        TRY(message_from_text(&request.base, exchange->body, exchange->size, &exchange->region));
    TRY(node_boost(exchange->node, &request));
    respond_with_message(exchange, &request.base);
    return OFFRAMP_OK;
}

static OfframpStatus get_tradeoffs(Exchange *exchange) {
    ApiTradeoffsRequest request = OFFRAMP__V1__TRADEOFFS_REQUEST__INIT;
    ApiTradeoffs *tradeoffs;
    TRY(exchange_read_query(exchange, &request.base));
    TRY(node_tradeoffs(exchange->node, request.model, &exchange->region, &tradeoffs));
    respond_with_message(exchange, &tradeoffs->base);
    return OFFRAMP_OK;
}

static OfframpStatus get_status(Exchange *exchange) {
    ApiStatus *status;
    TRY(node_status(exchange->node, &exchange->region, &status));
    respond_with_message(exchange, &status->base);
    return OFFRAMP_OK;
}

static OfframpStatus get_metrics(Exchange *exchange) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return FAIL_NO_MEMORY();
    node_write_metrics(exchange->node, stream);
    fclose(stream);
    respond_with_text(exchange, "text/plain; version=0.0.4; charset=utf-8", text);
    return OFFRAMP_OK;
}

static OfframpStatus get_health(Exchange *exchange) {
    respond_with_text(exchange, "application/json", strdup("{\"status\":\"ok\"}\n"));
    return OFFRAMP_OK;
}

static OfframpStatus get_readiness(Exchange *exchange) {
    return node_is_draining(exchange->node) ? FAIL(OFFRAMP_BUSY, "the node is stopping")
                                            : get_health(exchange);
}

// The methods of one path are neighbours.
static const Route routes[] = {
    {"POST", "/v1/detect", post_detect, FRAME_BYTES},
    {"POST", "/v1/classify", post_classify, FRAME_BYTES},
    {"GET", "/v1/budget", get_budget, JSON_BYTES},
    {"PUT", "/v1/budget", put_budget, JSON_BYTES},
    {"PATCH", "/v1/budget", patch_budget, JSON_BYTES},
    {"DELETE", "/v1/budget", delete_budget, JSON_BYTES},
    {"GET", "/v1/sources/*/budget", get_budget, JSON_BYTES},
    {"PUT", "/v1/sources/*/budget", put_budget, JSON_BYTES},
    {"PATCH", "/v1/sources/*/budget", patch_budget, JSON_BYTES},
    {"DELETE", "/v1/sources/*/budget", delete_budget, JSON_BYTES},
    {"POST", "/v1/boost", post_boost, JSON_BYTES},
    {"GET", "/v1/tradeoffs", get_tradeoffs, JSON_BYTES},
    {"GET", "/v1/status", get_status, JSON_BYTES},
    {"GET", "/metrics", get_metrics, JSON_BYTES},
    {"GET", "/healthz", get_health, JSON_BYTES},
    {"GET", "/readyz", get_readiness, JSON_BYTES},
};

typedef struct {
    const char *start; // NULL if the route has no *.
    size_t length;
} Name;

static bool path_matches(const char *pattern, const char *path, Name *name) {
    const char *star = strchr(pattern, '*');
    *name = (Name){0};
    if (!star)
        return strcmp(pattern, path) == 0;
    const size_t before = (size_t)(star - pattern), after = strlen(star + 1), length = strlen(path);
    if (length < before + after || strncmp(pattern, path, before) != 0 ||
        strcmp(star + 1, path + length - after) != 0)
        return false;
    *name = (Name){path + before, length - before - after};
    return true;
}

static void respond_with_paths(Exchange *exchange, const char *path) {
    fail_set_message("there is nothing at %.100s; the paths are", path);
    for (int i = 0; i < COUNT_OF(routes); i++)
        if (i == 0 || strcmp(routes[i].path, routes[i - 1].path) != 0)
            fail_set_message("%s%s %s", offramp_error(), i ? "," : "", routes[i].path);
    respond_with_failure(exchange, OFFRAMP_NOT_FOUND, offramp_error());
}

static void take_route(Exchange *exchange, const Route *route, Name name) {
    exchange->route = route;
    if (!name.start)
        return;
    exchange->source = REGION_NEW(&exchange->region, char, name.length + 1);
    if (exchange->source)
        memcpy(exchange->source, name.start, name.length);
    else
        respond_with_failure(exchange, OFFRAMP_NO_MEMORY, "out of memory");
}

void route_find(Exchange *exchange, const char *method, const char *path) {
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    char allowed[64] = "";
    for (const Route *route = routes; route < routes + COUNT_OF(routes); route++) {
        Name name;
        if (!path_matches(route->path, path, &name))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            take_route(exchange, route, name);
            return;
        }
        const size_t length = strlen(allowed);
        snprintf(allowed + length, sizeof allowed - length, "%s%s", length ? ", " : "", route->method);
    }
    if (!*allowed) {
        respond_with_paths(exchange, path);
        return;
    }
    fail_set_message("%.100s takes %s, not %.20s", path, allowed, method);
    respond_with_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "wrong_method", offramp_error());
    if (exchange->response)
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ALLOW, allowed);
}
