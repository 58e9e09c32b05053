#include "server/compat/kserve_json.h"

#include <string.h>

#include "base/fail.h"
#include "proto/json.h"
#include "server/compat/kserve_data.h"

enum { MOST_LIST_ITEMS = 32 };

static OfframpStatus read_string(const json_t *object, const char *name, Region *region, char **text) {
    const char *value = json_string_value(json_object_get(object, name));
    if (!value)
        return FAIL(OFFRAMP_INVALID, "%s must be a string", name);
    *text = region_string(region, value);
    return *text ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static const json_t *parameter_of(const json_t *object, const char *name) {
    return json_object_get(json_object_get(object, "parameters"), name);
}

static OfframpStatus read_parameter(const json_t *parameters, const char *name, Region *region,
                                    Inference__InferParameter *to) {
    const json_t *value = json_object_get(parameters, name);
    if (json_is_boolean(value)) {
        to->choice_case = PARAMETER_IS(BOOL);
        to->bool_param = json_is_true(value);
    } else if (json_is_number(value)) {
        to->choice_case = PARAMETER_IS(DOUBLE);
        to->double_param = json_number_value(value);
    } else {
        to->choice_case = PARAMETER_IS(STRING);
        return read_string(parameters, name, region, &to->string_param);
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_parameters(json_t *parameters, Region *region,
                                     Inference__ModelInferRequest *request) {
    const size_t count = json_object_size(parameters);
    if (count > MOST_LIST_ITEMS)
        return FAIL(OFFRAMP_INVALID, "there are more than %d parameters", MOST_LIST_ITEMS);
    request->parameters = api_new_list(region, KSERVE_TYPE(model_infer_request__parameters_entry), count);
    if (!request->parameters)
        return FAIL_NO_MEMORY();
    const char *name;
    const json_t *value;
    json_object_foreach(parameters, name, value) {
        Inference__ModelInferRequest__ParametersEntry *entry = request->parameters[request->n_parameters++];
        entry->key = region_string(region, name);
        entry->value = api_new(region, KSERVE_TYPE(infer_parameter));
        TRY(entry->key && entry->value ? read_parameter(parameters, name, region, entry->value)
                                       : FAIL_NO_MEMORY());
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_data(ProtobufCBinaryData data, Region *region,
                               Inference__ModelInferRequest *request) {
    Inference__InferTensor *input = request->inputs[0];
    if (strcmp(input->datatype, "UINT8") == 0) {
        TRY(data_read_numbers(&data));
        request->n_raw_input_contents = 1;
        request->raw_input_contents[0] = data;
    } else if (strcmp(input->datatype, "BYTES") == 0) {
        TRY(data_read_base64(&data));
        input->contents = api_new(region, KSERVE_TYPE(infer_tensor_contents));
        if (!input->contents || !(input->contents->bytes_contents = region_copy(region, &data, sizeof data)))
            return FAIL_NO_MEMORY();
        input->contents->n_bytes_contents = 1;
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_input(const json_t *json, Region *region, Inference__InferTensor *input) {
    TRY(read_string(json, "name", region, &input->name));
    TRY(read_string(json, "datatype", region, &input->datatype));
    const json_t *shape = json_object_get(json, "shape");
    input->n_shape = json_array_size(shape);
    input->shape = REGION_NEW(region, int64_t, input->n_shape);
    if (!input->shape)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < input->n_shape; i++)
        input->shape[i] = json_integer_value(json_array_get(shape, i));
    return OFFRAMP_OK;
}

static OfframpStatus read_inputs(const json_t *inputs, ProtobufCBinaryData tensors, Region *region,
                                 Inference__ModelInferRequest *request) {
    if (json_array_size(inputs) != 1)
        return FAIL(OFFRAMP_INVALID, "inputs must be a list of one input, named image");
    const json_t *input = json_array_get(inputs, 0);
    const json_int_t stated = json_integer_value(parameter_of(input, "binary_data_size"));
    if ((size_t)stated != tensors.len)
        return FAIL(OFFRAMP_INVALID, "binary_data_size is %lld, but %zu bytes follow the JSON", stated,
                    tensors.len);
    request->n_inputs = 1;
    request->n_raw_input_contents = stated > 0;
    request->inputs = api_new_list(region, KSERVE_TYPE(infer_tensor), 1);
    request->raw_input_contents = region_copy(region, &tensors, sizeof tensors);
    return request->inputs && request->raw_input_contents ? read_input(input, region, request->inputs[0])
                                                          : FAIL_NO_MEMORY();
}

static OfframpStatus read_outputs(const json_t *outputs, Region *region,
                                  Inference__ModelInferRequest *request, BinaryOutputs *binary) {
    request->n_outputs = json_array_size(outputs);
    if (request->n_outputs > MOST_LIST_ITEMS)
        return FAIL(OFFRAMP_INVALID, "there are more than %d outputs", MOST_LIST_ITEMS);
    request->outputs = api_new_list(region, KSERVE_TYPE(infer_requested_output), request->n_outputs);
    if (!request->outputs)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < request->n_outputs; i++) {
        const json_t *output = json_array_get(outputs, i), *is_binary = parameter_of(output, "binary_data");
        TRY(read_string(output, "name", region, &request->outputs[i]->name));
        if (is_binary)
            *binary = json_is_true(is_binary) ? *binary | 1u << i : *binary & ~(1u << i);
    }
    return OFFRAMP_OK;
}

OfframpStatus infer_request_from_json(const json_t *json, ProtobufCBinaryData data,
                                      ProtobufCBinaryData tensors, Region *region,
                                      Inference__ModelInferRequest *request, BinaryOutputs *binary) {
    const json_t *id = json_object_get(json, "id");
    if (id && !json_is_null(id))
        TRY(read_string(json, "id", region, &request->id));
    *binary = json_is_true(parameter_of(json, "binary_data_output")) ? UINT32_MAX : 0;
    TRY(read_parameters(json_object_get(json, "parameters"), region, request));
    TRY(read_inputs(json_object_get(json, "inputs"), tensors, region, request));
    if (!request->n_raw_input_contents)
        TRY(read_data(data, region, request));
    return read_outputs(json_object_get(json, "outputs"), region, request, binary);
}

// Every type that a node gives begins with four bytes: the value, or a string's length.
static json_t *values_to_json(const char *datatype, ProtobufCBinaryData raw) {
    json_t *values = json_array();
    for (size_t at = 0; at < raw.len;) {
        union {
            float real;
            int32_t integer;
        } value;
        memcpy(&value, raw.data + at, sizeof value);
        at += sizeof value;
        if (strcmp(datatype, "BYTES") == 0) {
            json_array_append_new(values, json_stringn((char *)raw.data + at, (size_t)value.integer));
            at += (size_t)value.integer;
        } else {
            json_array_append_new(values, strcmp(datatype, "FP32") == 0 ? json_of_float(value.real)
                                                                        : json_integer(value.integer));
        }
    }
    return values;
}

json_t *infer_response_to_json(const Inference__ModelInferResponse *response, BinaryOutputs binary) {
    json_t *parameters = json_object(), *outputs = json_array();
    for (size_t i = 0; i < response->n_parameters; i++)
        json_object_set_new(parameters, response->parameters[i]->key,
                            json_string(response->parameters[i]->value->string_param));
    for (size_t i = 0; i < response->n_outputs; i++) {
        const ProtobufCBinaryData raw = response->raw_output_contents[i];
        json_t *output = message_to_json(&response->outputs[i]->base);
        if (binary >> i & 1)
            json_object_set_new(output, "parameters",
                                json_pack("{s:I}", "binary_data_size", (json_int_t)raw.len));
        else
            json_object_set_new(output, "data", values_to_json(response->outputs[i]->datatype, raw));
        json_array_append_new(outputs, output);
    }
    return json_pack("{s:s, s:s, s:s*, s:o, s:o}", "model_name", response->model_name, "model_version",
                     response->model_version, "id", *response->id ? response->id : NULL, "parameters",
                     parameters, "outputs", outputs);
}
