#include "server/compat/kserve.h"

#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "proto/json.h"
#include "server/compat/kserve_tensors.h"

// A node keeps no old versions of a model.
#define MODEL_VERSION "1"

enum { NUMBER_BYTES = 32 };

#define NEW_REPLY(call, name) ((call)->reply = api_new((call)->frame.region, KSERVE_TYPE(name##_response)))

static OfframpStatus find_model(ApiCall *call, const char *name, const char *version, ApiModel **model) {
    if (*version && strcmp(version, MODEL_VERSION) != 0)
        return FAIL(OFFRAMP_NOT_FOUND, "there is no version \"%.32s\"; every model is version " MODEL_VERSION,
                    version);
    return node_get_model(call->node, name, call->frame.region, model);
}

static OfframpStatus server_live(ApiCall *call) {
    Inference__ServerLiveResponse *response = NEW_REPLY(call, server_live);
    if (!response)
        return FAIL_NO_MEMORY();
    response->live = node_check_health(call->node) == OFFRAMP_OK;
    return OFFRAMP_OK;
}

static OfframpStatus server_ready(ApiCall *call) {
    Inference__ServerReadyResponse *response = NEW_REPLY(call, server_ready);
    if (!response)
        return FAIL_NO_MEMORY();
    response->ready = node_check_readiness(call->node) == OFFRAMP_OK;
    return OFFRAMP_OK;
}

static OfframpStatus server_metadata(ApiCall *call) {
    static char *extensions[] = {"binary_tensor_data", "parameters"};
    Inference__ServerMetadataResponse *response = NEW_REPLY(call, server_metadata);
    if (!response)
        return FAIL_NO_MEMORY();
    response->name = "offramp";
    response->version = OFFRAMP_VERSION;
    response->extensions = extensions;
    response->n_extensions = COUNT_OF(extensions);
    return OFFRAMP_OK;
}

static OfframpStatus model_ready(ApiCall *call) {
    const Inference__ModelReadyRequest *request = call->request;
    Inference__ModelReadyResponse *response = NEW_REPLY(call, model_ready);
    if (!response)
        return FAIL_NO_MEMORY();
    ApiModel *model;
    response->ready = node_check_readiness(call->node) == OFFRAMP_OK &&
                      find_model(call, request->name, request->version, &model) == OFFRAMP_OK;
    return OFFRAMP_OK;
}

static OfframpStatus model_metadata(ApiCall *call) {
    static char *versions[] = {MODEL_VERSION};
    const Inference__ModelMetadataRequest *request = call->request;
    ApiModel *model;
    TRY(find_model(call, request->name, request->version, &model));
    Inference__ModelMetadataResponse *response = NEW_REPLY(call, model_metadata);
    if (!response)
        return FAIL_NO_MEMORY();
    response->name = request->name;
    response->versions = versions;
    response->n_versions = COUNT_OF(versions);
    response->platform = "offramp";
    return tensors_describe(call->frame.region, response);
}

// As it would be written in a URL's query.
static const char *parameter_text(const Inference__InferParameter *value, char number[NUMBER_BYTES]) {
    *number = '\0';
    if (!value)
        return number;
    if (value->choice_case == PARAMETER_IS(STRING))
        return value->string_param;
    if (value->choice_case == PARAMETER_IS(BOOL))
        return value->bool_param ? "true" : "false";
    if (value->choice_case == PARAMETER_IS(INT64))
        snprintf(number, NUMBER_BYTES, "%" PRId64, value->int64_param);
    else if (value->choice_case == PARAMETER_IS(UINT64))
        snprintf(number, NUMBER_BYTES, "%" PRIu64, value->uint64_param);
    else if (value->choice_case == PARAMETER_IS(DOUBLE))
        snprintf(number, NUMBER_BYTES, "%.17g", value->double_param);
    return number;
}

// Triton's two parameters are whole numbers, with 0 for the default.
static OfframpStatus read_count(const char *name, const char *text, uint64_t *count) {
    if (!*text || text[strspn(text, "0123456789")])
        return FAIL(OFFRAMP_INVALID, "%s must be a whole number, not \"%.32s\"", name, text);
    *count = strtoumax(text, NULL, 10);
    return OFFRAMP_OK;
}

// Shares are the operator's to give, so each level of priority is a source, whose budget says what it gets.
static OfframpStatus use_priority(uint64_t level, Region *region, ApiDetectRequest *frame) {
    char source[NUMBER_BYTES];
    snprintf(source, sizeof source, "priority-%" PRIu64, level);
    return level && !frame->source ? message_set_from_query(&frame->base, "source", source, region)
                                   : OFFRAMP_OK;
}

static OfframpStatus read_parameters(ApiCall *call, ApiDetectRequest *frame) {
    const Inference__ModelInferRequest *request = call->request;
    uint64_t timeout_us = 0, priority = 0;
    for (size_t i = 0; i < request->n_parameters; i++) {
        char number[NUMBER_BYTES];
        const char *name = request->parameters[i]->key;
        const char *text = parameter_text(request->parameters[i]->value, number);
        if (strcmp(name, "timeout") == 0)
            TRY(read_count(name, text, &timeout_us));
        else if (strcmp(name, "priority") == 0)
            TRY(read_count(name, text, &priority));
        else if (strcmp(name, "binary_data_output") != 0)
            TRY(message_set_from_query(&frame->base, name, text, call->frame.region));
    }
    const double timeout_ms = (double)timeout_us * 1e-3;
    if (timeout_ms > 0 && (call->timeout_ms == 0 || timeout_ms < call->timeout_ms))
        call->timeout_ms = timeout_ms;
    return use_priority(*call->grant.source ? 0 : priority, call->frame.region, frame);
}

static OfframpStatus model_infer(ApiCall *call) {
    const Inference__ModelInferRequest *request = call->request;
    ApiDetectRequest *frame = API_NEW(call->frame.region, detect_request);
    if (!frame)
        return FAIL_NO_MEMORY();
    frame->frame_id = *request->id ? request->id : NULL;
    ApiModel *model;
    TRY(find_model(call, request->model_name, request->model_version, &model));
    TRY(read_parameters(call, frame));
    TRY(tensors_read(call, &frame->image));
    frame->has_image = true;
    frame->model = request->model_name;
    return api_call_frame(call, frame,
                          strcmp(model->task, "classifier") == 0 ? OFFRAMP_CLASSIFIER : OFFRAMP_DETECTOR);
}

static OfframpStatus name_path(const ApiResult *result, Region *region,
                               Inference__ModelInferResponse *response) {
    char *const names[] = {"path", "reason", "answered_by"};
    char *const values[] = {result->path, result->reason, result->answered_by};
    response->n_parameters = COUNT_OF(names) - !result->answered_by;
    response->parameters =
        api_new_list(region, KSERVE_TYPE(model_infer_response__parameters_entry), COUNT_OF(names));
    Inference__InferParameter **parameters =
        api_new_list(region, KSERVE_TYPE(infer_parameter), COUNT_OF(names));
    if (!response->parameters || !parameters)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < COUNT_OF(names); i++) {
        parameters[i]->choice_case = PARAMETER_IS(STRING);
        parameters[i]->string_param = values[i];
        response->parameters[i]->key = names[i];
        response->parameters[i]->value = parameters[i];
    }
    return OFFRAMP_OK;
}

static OfframpStatus finish_infer(ApiCall *call) {
    if (call->frame.status != OFFRAMP_OK)
        return OFFRAMP_OK;
    const Inference__ModelInferRequest *request = call->request;
    Inference__ModelInferResponse *response = NEW_REPLY(call, model_infer);
    if (!response)
        return FAIL_NO_MEMORY();
    response->model_name = request->model_name;
    response->model_version = MODEL_VERSION;
    response->id = request->id;
    TRY(name_path(call->frame.result, call->frame.region, response));
    return tensors_write(request, call->frame.result, call->frame.region, response);
}

const ApiMethod kserve_methods[] = {
    [KSERVE_SERVER_LIVE] = {"ServerLive", ROLE_ANYONE, .run = server_live},
    [KSERVE_SERVER_READY] = {"ServerReady", ROLE_ANYONE, .run = server_ready},
    [KSERVE_SERVER_METADATA] = {"ServerMetadata", ROLE_ANY_KEY, .run = server_metadata},
    [KSERVE_MODEL_READY] = {"ModelReady", ROLE_ANY_KEY, .run = model_ready},
    [KSERVE_MODEL_METADATA] = {"ModelMetadata", ROLE_ANY_KEY, .run = model_metadata},
    [KSERVE_MODEL_INFER] = {"ModelInfer", ROLE_DETECT, model_infer, finish_infer,
                            .body = "raw_input_contents", .most_bytes = API_FRAME_BYTES},
};

const ApiService kserve_service = {KSERVE_TYPE(grpcinference_service), kserve_methods,
                                   COUNT_OF(kserve_methods)};
