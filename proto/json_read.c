#include "proto/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "proto/api.h"
#include "proto/fields.h"

OfframpStatus message_find_field(const ProtobufCMessageDescriptor *type, const char *name,
                                 const ProtobufCFieldDescriptor **field) {
    *field = protobuf_c_message_descriptor_get_field_by_name(type, name);
    if (*field && (*field)->type != PROTOBUF_C_TYPE_BYTES)
        return OFFRAMP_OK;
    Nearest nearest = {.typed = name};
    fail_set_message("unknown field \"%.64s\"; the fields are", name);
    const char *separator = "";
    for (unsigned i = 0; i < type->n_fields; i++) {
        if (type->fields[i].type == PROTOBUF_C_TYPE_BYTES)
            continue;
        fail_set_message("%s%s %s", offramp_error(), separator, type->fields[i].name);
        separator = ",";
        nearest_consider(&nearest, type->fields[i].name);
    }
    return nearest.name ? FAIL(OFFRAMP_INVALID, "%s; the nearest is %s", offramp_error(), nearest.name)
                        : OFFRAMP_INVALID;
}

static OfframpStatus wrong_type(const ProtobufCFieldDescriptor *field, const char *wanted) {
    return FAIL(OFFRAMP_INVALID, "%s must be %s", field->name, wanted);
}

static bool is_in_range(ProtobufCType type, double number) {
    if (type == PROTOBUF_C_TYPE_INT32)
        return number >= INT32_MIN && number <= INT32_MAX;
    return type == PROTOBUF_C_TYPE_DOUBLE ||
           fabs(number) <= (type == PROTOBUF_C_TYPE_FLOAT ? FLT_MAX : 0x1p53);
}

static OfframpStatus read_number(const ProtobufCFieldDescriptor *field, const json_t *json, void *value) {
    if (!json_is_number(json))
        return wrong_type(field, "a number");
    const double number = json_number_value(json);
    if (!is_in_range(field->type, number))
        return FAIL(OFFRAMP_INVALID, "%s is out of range", field->name);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        *(double *)value = number;
    else if (field->type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)value = (float)number;
    else if (number != floor(number))
        return wrong_type(field, "a whole number");
    else if (field->type == PROTOBUF_C_TYPE_INT32)
        *(int32_t *)value = (int32_t)number;
    else
        *(int64_t *)value = (int64_t)number;
    return OFFRAMP_OK;
}

static OfframpStatus read_part(const ProtobufCFieldDescriptor *field, const json_t *json,
                               ProtobufCMessage **part, Region *region) {
    *part = api_new(region, field->descriptor);
    if (!*part)
        return FAIL_NO_MEMORY();
    const OfframpStatus status = message_from_json(*part, json, region);
    return status == OFFRAMP_OK ? status : FAIL(status, "%s: %s", field->name, offramp_error());
}

static OfframpStatus read_value(const ProtobufCFieldDescriptor *field, const json_t *json, void *value,
                                Region *region) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        if (!json_is_boolean(json))
            return wrong_type(field, "true or false");
        *(protobuf_c_boolean *)value = json_is_true(json);
        return OFFRAMP_OK;
    case PROTOBUF_C_TYPE_STRING:
        if (!json_is_string(json))
            return wrong_type(field, "a string of UTF-8");
        *(char **)value = region_string(region, json_string_value(json));
        return *(char **)value ? OFFRAMP_OK : FAIL_NO_MEMORY();
    case PROTOBUF_C_TYPE_MESSAGE:
        return read_part(field, json, value, region);
    default:
        return read_number(field, json, value);
    }
}

static OfframpStatus read_field(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                                const json_t *json, Region *region) {
    void *value = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        TRY(read_value(field, json, value, region));
        if (field->label == PROTOBUF_C_LABEL_OPTIONAL && !field_is_pointer(field))
            *(protobuf_c_boolean *)quantifier = 1;
        return OFFRAMP_OK;
    }
    if (!json_is_array(json))
        return wrong_type(field, "a list");
    const size_t count = json_array_size(json), bytes = field_element_bytes(field);
    char *elements = region_alloc(region, count, bytes);
    if (!elements)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY(read_value(field, json_array_get(json, i), elements + i * bytes, region));
    *(char **)value = elements;
    *(size_t *)quantifier = count;
    return OFFRAMP_OK;
}

OfframpStatus message_from_json(ProtobufCMessage *message, const json_t *json, Region *region) {
    if (!json_is_object(json))
        return FAIL(OFFRAMP_INVALID, "expected a JSON object");
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)json, name, member) {
        const ProtobufCFieldDescriptor *field;
        TRY(message_find_field(type, name, &field));
        if (!json_is_null(member))
            TRY(read_field(message, field, member, region));
    }
    for (unsigned i = 0; i < type->n_fields; i++) {
        member = json_object_get(json, type->fields[i].name);
        if (type->fields[i].label == PROTOBUF_C_LABEL_REQUIRED && (!member || json_is_null(member)))
            return FAIL(OFFRAMP_INVALID, "%s is missing", type->fields[i].name);
    }
    return OFFRAMP_OK;
}

OfframpStatus json_from_text(const char *text, size_t size, json_t **json) {
    // Windows editors begin a file with this mark, which RFC 8259 lets a reader ignore.
    const size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t error;
    *json = json_loadb(size ? text + mark : "", size - mark, JSON_REJECT_DUPLICATES, &error);
    if (*json)
        return OFFRAMP_OK;
    // Jansson goes on to quote the text, which may hold a password.
    char *quote = strstr(error.text, " near '");
    if (quote && json_error_code(&error) != json_error_duplicate_key)
        *quote = '\0';
    return FAIL(OFFRAMP_INVALID, "not JSON in UTF-8: %s (line %d, column %d)", error.text, error.line,
                error.column);
}

OfframpStatus message_from_text(ProtobufCMessage *message, const char *text, size_t size, Region *region) {
    json_t *json;
    TRY(json_from_text(text, size, &json));
    const OfframpStatus status = message_from_json(message, json, region);
    json_decref(json);
    return status;
}

// NULL if the text does not fit the field's type.
static json_t *query_to_json(const ProtobufCFieldDescriptor *field, const char *text) {
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return json_string(text);
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return json_loads(text, JSON_DECODE_ANY, NULL);
    char *end;
    const double number = strtod(text, &end);
    return end != text && !*end ? json_real(number) : NULL;
}

OfframpStatus message_set_from_query(ProtobufCMessage *message, const char *name, const char *text,
                                     Region *region) {
    const ProtobufCFieldDescriptor *field;
    TRY(message_find_field(message->descriptor, name, &field));
    json_t *json = query_to_json(field, text);
    const OfframpStatus status = read_field(message, field, json, region);
    json_decref(json);
    return status == OFFRAMP_OK ? status : FAIL(status, "%s, not \"%.64s\"", offramp_error(), text);
}
