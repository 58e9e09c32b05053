#include "server/http/binding.h"

#include <string.h>

#include "base/fail.h"
#include "proto/json.h"
#include "server/api/methods.h"
#include "server/http/form.h"

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessage *message, const char *name) {
    return protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
}

static void *value_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    return (char *)message + field->offset;
}

// Its flag if it is optional, and its count if it is repeated.
static void *quantifier_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    return (char *)message + field->quantifier_offset;
}

static OfframpStatus read_form(Exchange *exchange, ProtobufCMessage *request, const char *name,
                               ProtobufCBinaryData *file) {
    Form form;
    TRY(exchange_read_form(exchange, &form));
    for (const FormPart *part = form.parts; part < form.parts + form.count; part++) {
        if (!part->is_file && strcmp(part->name, name) != 0 && strcmp(part->name, "file") != 0)
            TRY(message_set_from_query(request, part->name, part->data, &exchange->region));
        else if (file->data)
            return FAIL(OFFRAMP_INVALID, "the form has more than one %s; send each in its own request", name);
        else
            *file = (ProtobufCBinaryData){part->size, (uint8_t *)part->data};
    }
    return file->data ? OFFRAMP_OK
                      : FAIL(OFFRAMP_INVALID, "the form has no file, and no part named %s", name);
}

static OfframpStatus read_file(Exchange *exchange, ProtobufCMessage *request,
                               const ProtobufCFieldDescriptor *field) {
    ProtobufCBinaryData *file = value_of(request, field);
    *(protobuf_c_boolean *)quantifier_of(request, field) = 1;
    // Clients that are told to send a form often set its Content-Type and then send the bare image.
    if (exchange_has_form(exchange) &&
        offramp_image_probe(exchange->body, exchange->size, &(OfframpImageInfo){0}) != OFFRAMP_OK)
        return read_form(exchange, request, field->name, file);
    *file = (ProtobufCBinaryData){exchange->size, (uint8_t *)exchange->body};
    return OFFRAMP_OK;
}

// A PATCH is a JSON merge patch, in which null clears a field. Its request has `merge` and `clear`.
static OfframpStatus read_patch(json_t *json, const ProtobufCMessageDescriptor *type, Region *region,
                                ProtobufCMessage *request) {
    const ProtobufCFieldDescriptor *clear = field_named(request, "clear");
    const char **names = REGION_NEW(region, const char *, type->n_fields);
    if (!names)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    for (unsigned i = 0; i < type->n_fields; i++)
        if (json_is_null(json_object_get(json, type->fields[i].name)))
            names[count++] = type->fields[i].name;
    *(const char ***)value_of(request, clear) = names;
    *(size_t *)quantifier_of(request, clear) = count;
    return message_set_from_query(request, "merge", "true", region);
}

static OfframpStatus read_part(Exchange *exchange, ProtobufCMessage *request,
                               const ProtobufCFieldDescriptor *field) {
    ProtobufCMessage *part = api_new(&exchange->region, field->descriptor);
    if (!part)
        return FAIL_NO_MEMORY();
    *(ProtobufCMessage **)value_of(request, field) = part;
    json_t *json;
    TRY(json_from_text(exchange->body, exchange->size, &json));
    OfframpStatus status = message_from_json(part, json, &exchange->region);
    if (status == OFFRAMP_OK && strcmp(exchange->route.verb, "PATCH") == 0)
        status = read_patch(json, part->descriptor, &exchange->region, request);
    json_decref(json);
    return status;
}

static OfframpStatus read_body(Exchange *exchange, ProtobufCMessage *request, const char *name) {
    const ProtobufCFieldDescriptor *field = field_named(request, name);
    if (field)
        return (field->type == PROTOBUF_C_TYPE_BYTES ? read_file : read_part)(exchange, request, field);
    // A PUT that lost its body must not empty a setting.
    if (!exchange->size && strcmp(exchange->route.verb, "PUT") != 0)
        return OFFRAMP_OK;
    return message_from_text(request, exchange->body, exchange->size, &exchange->region);
}

static OfframpStatus read_query(Exchange *exchange, ProtobufCMessage *request) {
    const ApiMethod *method = exchange->route.method;
    if (!method->refuses_query)
        return request->descriptor->n_fields ? exchange_read_query(exchange, request) : OFFRAMP_OK;
    if (MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) == 0)
        return OFFRAMP_OK;
    fail_set_message("%s takes no query", method->path);
    for (const ApiMethod *other = method + 1; other < offramp_service.methods + offramp_service.count;
         other++)
        if (other->run == method->run && strcmp(other->path, method->path) != 0)
            return FAIL(OFFRAMP_INVALID, "%s; see also %s", offramp_error(), other->path);
    return OFFRAMP_INVALID;
}

OfframpStatus binding_read_path(Exchange *exchange, ProtobufCMessage *request) {
    for (int i = 0; i < exchange->parameter_count; i++)
        TRY(message_set_from_query(request, exchange->parameters[i].name, exchange->parameters[i].value,
                                   &exchange->region));
    return OFFRAMP_OK;
}

OfframpStatus binding_call(Exchange *exchange) {
    const ApiMethod *method = exchange->route.method;
    ProtobufCMessage *request = api_new(&exchange->region, api_method_types(&offramp_service, method)->input);
    if (!request)
        return FAIL_NO_MEMORY();
    TRY(read_query(exchange, request));
    if (method->body)
        TRY(read_body(exchange, request, method->body));
    TRY(binding_read_path(exchange, request));
    exchange->call.conditions = (Conditions){exchange_header(exchange, MHD_HTTP_HEADER_IF_MATCH),
                                             exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH)};
    exchange_call(exchange, method, request);
    return OFFRAMP_OK;
}
