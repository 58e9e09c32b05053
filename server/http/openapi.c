#include "server/http/openapi.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/schema.h"
#include "server/api/methods.h"
#include "server/http/routes.h"

typedef ProtobufCMessageDescriptor Type;
typedef ProtobufCFieldDescriptor Field;

static json_t *refer_to(json_t *schemas, const Type *type);

static json_t *type_schema(json_t *schemas, const Field *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return refer_to(schemas, field->descriptor);
    case PROTOBUF_C_TYPE_STRING:
        return json_pack("{s:s}", "type", "string");
    case PROTOBUF_C_TYPE_BOOL:
        return json_pack("{s:s}", "type", "boolean");
    case PROTOBUF_C_TYPE_INT32:
        return json_pack("{s:s, s:s}", "type", "integer", "format", "int32");
    case PROTOBUF_C_TYPE_INT64:
        return json_pack("{s:s, s:s}", "type", "integer", "format", "int64");
    default:
        return json_pack("{s:s}", "type", "number");
    }
}

static json_t *value_schema(json_t *schemas, const Type *type, const Field *field) {
    static const char from[] = "From ", to[] = " to ";
    json_t *schema = type_schema(schemas, field);
    const char *comment = schema_comment(type->name, field->name),
               *range = comment ? strstr(comment, from) : NULL;
    char *rest = NULL;
    const double least = range ? strtod(range + strlen(from), &rest) : 0;
    if (rest && strncmp(rest, to, strlen(to)) == 0)
        json_object_update_new(
            schema, json_pack("{s:f, s:f}", "minimum", least, "maximum", strtod(rest + strlen(to), NULL)));
    return schema;
}

static json_t *described(json_t *object, const char *description) {
    if (description)
        json_object_set_new(object, "description", json_string(description));
    return object;
}

// A request may give null for any field that is not required. A reply never does.
static json_t *field_schema(json_t *schemas, const Type *type, const Field *field, bool is_in_request) {
    json_t *schema = value_schema(schemas, type, field);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        schema = json_pack("{s:s, s:o}", "type", "array", "items", schema);
    if (is_in_request && field->label != PROTOBUF_C_LABEL_REQUIRED)
        schema = json_pack("{s:[o, {s:s}]}", "anyOf", schema, "type", "null");
    return described(schema, schema_comment(type->name, field->name));
}

static const Type *request_of(const ApiMethod *method) {
    return api_method_types(&offramp_service, method)->input;
}

// NULL if the body is the whole request.
static const Field *body_of(const ApiMethod *method) {
    return protobuf_c_message_descriptor_get_field_by_name(request_of(method), method->body);
}

static bool holds(const Type *outer, const Type *type) {
    for (unsigned i = 0; i < outer->n_fields; i++)
        if (outer->fields[i].type == PROTOBUF_C_TYPE_MESSAGE && holds(outer->fields[i].descriptor, type))
            return true;
    return outer == type;
}

static bool is_in_a_request(const Type *type) {
    for (int i = 0; i < offramp_service.count; i++)
        if (holds(request_of(&offramp_service.methods[i]), type))
            return true;
    return false;
}

// A request's unknown fields are refused. A reply may gain fields in a later version.
static json_t *message_schema(json_t *schemas, const Type *type) {
    const bool is_in_request = is_in_a_request(type);
    json_t *properties = json_object(), *required = json_array();
    for (const Field *field = type->fields; field < type->fields + type->n_fields; field++) {
        if (field->type == PROTOBUF_C_TYPE_BYTES)
            continue;
        json_object_set_new(properties, field->name, field_schema(schemas, type, field, is_in_request));
        if (field->label == PROTOBUF_C_LABEL_REQUIRED ||
            (field->label == PROTOBUF_C_LABEL_REPEATED && !is_in_request))
            json_array_append_new(required, json_string(field->name));
    }
    return described(json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                               required, "additionalProperties", !is_in_request),
                     schema_comment(type->name, NULL));
}

static json_t *refer_to(json_t *schemas, const Type *type) {
    if (!json_object_get(schemas, type->short_name))
        json_object_set_new(schemas, type->short_name, message_schema(schemas, type));
    return json_pack("{s:s+}", "$ref", "#/components/schemas/", type->short_name);
}

static bool is_in_path(const char *path, const Field *field) {
    char parameter[80];
    snprintf(parameter, sizeof parameter, "{%s}", field->name);
    return strstr(path, parameter) != NULL;
}

static json_t *describe_parameters(json_t *schemas, const Route *route) {
    const ApiMethod *method = route->method;
    const Type *type = method ? request_of(method) : route->query;
    if (!type)
        return NULL;
    const bool has_no_query = method && (method->refuses_query || (method->body && !body_of(method)));
    json_t *parameters = json_array();
    for (const Field *field = type->fields; field < type->fields + type->n_fields; field++) {
        const bool in_path = is_in_path(route->path, field);
        const bool fits_query = field->label != PROTOBUF_C_LABEL_REPEATED &&
                                field->type != PROTOBUF_C_TYPE_BYTES &&
                                field->type != PROTOBUF_C_TYPE_MESSAGE;
        if (!in_path && (!fits_query || has_no_query))
            continue;
        json_t *parameter =
            json_pack("{s:s, s:s, s:b, s:o}", "name", field->name, "in", in_path ? "path" : "query",
                      "required", in_path, "schema", value_schema(schemas, type, field));
        json_array_append_new(parameters, described(parameter, schema_comment(type->name, field->name)));
    }
    if (method && method->has_etag && strcmp(route->verb, "GET") != 0)
        json_array_append_new(parameters, json_pack("{s:s, s:s, s:s, s:{s:s}}", "name", "If-Match", "in",
                                                    "header", "description",
                                                    "An earlier reply's ETag. If the setting has another by "
                                                    "now, it stays, and the status is 412.",
                                                    "schema", "type", "string"));
    return parameters;
}

static json_t *content_of(const char *media_type, json_t *schema) {
    return json_pack("{s:{s:o}}", media_type, "schema", schema);
}

static json_t *describe_body(json_t *schemas, const ApiMethod *method) {
    const Field *field = body_of(method);
    json_t *content;
    if (field && field->type == PROTOBUF_C_TYPE_BYTES) {
        json_t *file = json_pack("{s:s, s:s}", "type", "string", "format", "binary");
        json_t *form = json_pack("{s:s, s:{s:O}, s:[s]}", "type", "object", "properties", field->name, file,
                                 "required", field->name);
        content = content_of("application/octet-stream", file);
        json_object_update_new(content, content_of("multipart/form-data", form));
    } else {
        content =
            content_of("application/json", refer_to(schemas, field ? field->descriptor : request_of(method)));
    }
    return described(
        json_pack("{s:b, s:o}", "required", field || strcmp(method->verb, "PUT") == 0, "content", content),
        field ? schema_comment(request_of(method)->name, field->name) : NULL);
}

// Such as "put_sources_source_budget". An rpc's name would not do, because one may have several routes.
static json_t *operation_id(const Route *route) {
    char words[128], id[sizeof words], *end = id;
    snprintf(words, sizeof words, "%s%s", route->verb,
             route->path + (strncmp(route->path, "/v1/", 4) ? 0 : 3));
    for (const char *c = words; *c; c++)
        if (*c != '{' && *c != '}')
            *end++ = isalnum((unsigned char)*c) ? (char)tolower(*c) : '_';
    return json_stringn(id, (size_t)(end - id));
}

static json_t *describe_operation(json_t *schemas, const Route *route) {
    const ApiMethod *method = route->method;
    json_t *reply = method ? content_of("application/json",
                                        refer_to(schemas, api_method_types(&offramp_service, method)->output))
                           : content_of(route->type, json_object());
    json_t *error = content_of("application/json", refer_to(schemas, API_TYPE(error_reply)));
    json_t *operation = json_pack(
        "{s:o, s:s*, s:o*, s:o*, s:{s:{s:s, s:o}, s:{s:s, s:o}}}", "operationId", operation_id(route),
        "description", method ? schema_comment(offramp_service.type->name, method->name) : route->about,
        "parameters", describe_parameters(schemas, route), "requestBody",
        method && method->body ? describe_body(schemas, method) : NULL, "responses", "200", "description",
        "Done.", "content", reply, "default", "description", "Refused, with a message that names the cause.",
        "content", error);
    if (route->role == ROLE_ANYONE)
        json_object_set_new(operation, "security", json_array());
    return operation;
}

json_t *openapi_document(void) {
    json_t *paths = json_object(), *schemas = json_object();
    Route route;
    for (int place = 0; route_next(&place, &route);) {
        if (!route.method && !route.about)
            continue;
        char verb[16] = "";
        for (int i = 0; route.verb[i]; i++)
            verb[i] = (char)tolower(route.verb[i]);
        if (!json_object_get(paths, route.path))
            json_object_set_new(paths, route.path, json_object());
        json_object_set_new(json_object_get(paths, route.path), verb, describe_operation(schemas, &route));
    }
    // A node on loopback may need no key, which is what the empty requirement says.
    return json_pack("{s:s, s:{s:s, s:s}, s:[{s:[]}, {}], s:o, s:{s:o, s:{s:{s:s, s:s}}}}", "openapi",
                     "3.1.0", "info", "title", "Offramp", "version", OFFRAMP_VERSION, "security", "key",
                     "paths", paths, "components", "schemas", schemas, "securitySchemes", "key", "type",
                     "http", "scheme", "bearer");
}
