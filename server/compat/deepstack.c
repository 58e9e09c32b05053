#include "server/compat/deepstack.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "engine/vision/orientation.h"
#include "proto/json.h"
#include "server/api/methods.h"
#include "server/http/binding.h"
#include "server/http/form.h"
#include "server/http/guard.h"

// Frigate sends a frame's crops one after another, gives up on each after 100 ms, and fails on a 21st object.
#define AIM_MS 30.0
#define DEFAULT_MIN_CONFIDENCE 0.4
enum { DEFAULT_MOST_PREDICTIONS = 20, SMALL_FORM_BYTES = 1024 };

// Frigate takes any error for an empty scene, so the node's log is the only place where one shows.
static json_t *describe_error(json_t *message) {
    LOG_WARNING("a DeepStack request was refused: %s", json_string_value(message));
    return json_pack("{s:b, s:o}", "success", false, "error", message);
}

static OfframpStatus read_confidence(char *text, ApiDetectRequest *request, Region *region) {
    // A Windows program may write the number as its user's language does.
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    if (message_set_from_query(&request->base, "min_score", text, region) != OFFRAMP_OK ||
        request->min_score < 0 || request->min_score > 1)
        return FAIL(OFFRAMP_INVALID, "min_confidence must be a number from 0 to 1, not \"%.32s\"", text);
    return OFFRAMP_OK;
}

// The key is a field of the form, which a request with no image may send URL-encoded.
static OfframpStatus read_form_and_key(Exchange *exchange, Form *form) {
    const char *type = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    const bool is_small_form =
        type && strcasestr(type, MHD_HTTP_POST_ENCODING_FORM_URLENCODED) && exchange->size < SMALL_FORM_BYTES;
    form->count = 0;
    const OfframpStatus status =
        exchange_has_form(exchange) || is_small_form ? exchange_read_form(exchange, form) : OFFRAMP_OK;
    const char *key = NULL;
    for (int i = 0; status == OFFRAMP_OK && i < form->count; i++)
        if (strcmp(form->parts[i].name, "api_key") == 0)
            key = form->parts[i].data;
    TRY(exchange_authorize(exchange, key));
    return status;
}

// Other parts are passed over, because these clients cannot be told to leave them out.
static OfframpStatus read_parts(const Form *form, Region *region, ApiDetectRequest *request) {
    for (const FormPart *part = form->parts; part < form->parts + form->count; part++) {
        if (strcmp(part->name, "image") == 0)
            API_SET(request, image, ((ProtobufCBinaryData){part->size, (uint8_t *)part->data}));
        else if (strcmp(part->name, "min_confidence") == 0 && part->size > 0)
            TRY(read_confidence(part->data, request, region));
    }
    return request->has_image ? OFFRAMP_OK
                              : FAIL(OFFRAMP_INVALID, "send a multipart form with a part named image");
}

static OfframpStatus post_detection(Exchange *exchange) {
    Form form;
    TRY(read_form_and_key(exchange, &form));
    ApiDetectRequest *request = API_NEW(&exchange->region, detect_request);
    if (!request)
        return FAIL_NO_MEMORY();
    API_SET(request, min_score, DEFAULT_MIN_CONFIDENCE);
    API_SET(request, max_detections, DEFAULT_MOST_PREDICTIONS);
    TRY(exchange_read_query(exchange, &request->base));
    TRY(read_parts(&form, &exchange->region, request));
    TRY(binding_read_path(exchange, &request->base));
    exchange->call.frame.aim_ms = AIM_MS;
    exchange_call(exchange, api_find_method(&offramp_service, "Detect"), request);
    return OFFRAMP_OK;
}

// Home Assistant scales boxes by the size that the file stores, whatever its EXIF says.
static json_t *describe_prediction(const ApiDetection *found, const OfframpImageInfo *image) {
    const ApiBox *box = found->box;
    OfframpDetection stored = {
        .x_min = box->x_min, .y_min = box->y_min, .x_max = box->x_max, .y_max = box->y_max};
    orientation_undo_box(image, &stored);
    return json_pack("{s:o, s:o, s:i, s:i, s:i, s:i}", "label", json_of_string(found->label), "confidence",
                     json_of_float(found->score), "x_min", (int)lroundf(stored.x_min), "y_min",
                     (int)lroundf(stored.y_min), "x_max", (int)lroundf(stored.x_max), "y_max",
                     (int)lroundf(stored.y_max));
}

static void respond_with_predictions(Exchange *exchange) {
    const ApiDetectRequest *request = exchange->call.request;
    const ApiResult *result = exchange->call.reply;
    OfframpImageInfo image;
    const OfframpStatus status = offramp_image_probe(request->image.data, request->image.len, &image);
    if (status != OFFRAMP_OK) {
        respond_with_failure(exchange, status, offramp_error());
        return;
    }
    json_t *predictions = json_array();
    for (size_t i = 0; i < result->n_detections; i++)
        json_array_append_new(predictions, describe_prediction(result->detections[i], &image));
    respond_with_json(exchange, json_pack("{s:b, s:o, s:i, s:i, s:i, s:s, s:s*}", "success", true,
                                          "predictions", predictions, "count", (int)result->n_detections,
                                          "inferenceMs", (int)lroundf(result->cost->ms), "processMs",
                                          (int)lround(clock_ms() - exchange->call.frame.arrived_at), "path",
                                          result->path, "answered_by", result->answered_by));
}

static OfframpStatus list_models(Exchange *exchange) {
    Form form;
    TRY(read_form_and_key(exchange, &form));
    ApiModels *list;
    TRY(node_list_models(exchange->node, &exchange->region, &list));
    json_t *names = json_array();
    for (size_t i = 0; i < list->n_models; i++)
        if (strcmp(list->models[i]->task, "detector") == 0)
            json_array_append_new(names, json_string(list->models[i]->name));
    respond_with_json(exchange, json_pack("{s:b, s:o}", "success", true, "models", names));
    return OFFRAMP_OK;
}

static OfframpStatus ping(Exchange *exchange) {
    respond_with_json(exchange, json_pack("{s:b}", "success", true));
    return OFFRAMP_OK;
}

static OfframpStatus deny_update(Exchange *exchange) {
    respond_with_json(exchange, json_pack("{s:b, s:b}", "success", true, "updateAvailable", false));
    return OFFRAMP_OK;
}

#define DETECTS ROLE_DETECT, post_detection, API_FRAME_BYTES, .respond = respond_with_predictions

static const Route routes[] = {
    {"POST", "/v1/vision/detection", DETECTS},
    {"POST", "/v1/vision/custom/list", ROLE_ANY_KEY, .handle = list_models},
    {"GET", "/v1/vision/custom/list", ROLE_ANY_KEY, .handle = list_models},
    {"POST", "/v1/vision/custom/{model}", DETECTS},
    {"POST", "/v1/status/ping", ROLE_ANYONE, .handle = ping},
    {"GET", "/v1/status/ping", ROLE_ANYONE, .handle = ping},
    {"POST", "/v1/status/updateavailable", ROLE_ANYONE, .handle = deny_update},
    {"GET", "/v1/status/updateavailable", ROLE_ANYONE, .handle = deny_update},
};
static const char *const prefixes[] = {"/v1/vision/", "/v1/status/", NULL};

const Dialect deepstack_dialect = {prefixes, routes, COUNT_OF(routes), describe_error,
                                   .key_is_in_body = true};
