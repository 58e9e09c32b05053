#include "proto/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "proto/fields.h"

// Rounded to 15 digits, a larger double would read back as an overflow.
#define LARGEST_WRITTEN 1.79769313486231e308

static json_t *real_or_null(double value) {
    return isfinite(value) ? json_real(CLAMP(value, -LARGEST_WRITTEN, LARGEST_WRITTEN)) : json_null();
}

json_t *json_of_float(float value) {
    if (!isnormal(value))
        return real_or_null(value);
    const double scale = pow(10, 5 - floor(log10(fabs((double)value))));
    return json_real(round(value * scale) / scale);
}

// A file's name or a client's text may not be UTF-8, which JSON must be.
json_t *json_of_string(const char *text) {
    json_t *json = json_string(text);
    char *ascii = json ? NULL : strdup(text);
    if (!ascii)
        return json;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    json = json_string(ascii);
    free(ascii);
    return json;
}

static json_t *value_to_json(const ProtobufCFieldDescriptor *field, const void *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        return json_integer(*(const int32_t *)value);
    case PROTOBUF_C_TYPE_INT64:
        return json_integer(*(const int64_t *)value);
    case PROTOBUF_C_TYPE_FLOAT:
        return json_of_float(*(const float *)value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return real_or_null(*(const double *)value);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_STRING:
        return json_of_string(*(char *const *)value);
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_to_json(*(ProtobufCMessage *const *)value);
    default:
        return json_null(); // Bytes travel beside the JSON.
    }
}

static json_t *list_to_json(const ProtobufCFieldDescriptor *field, const char *elements, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; list && i < count; i++) {
        if (json_array_append_new(list, value_to_json(field, elements + i * field_element_bytes(field)))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *message_to_json(const ProtobufCMessage *message) {
    json_t *object = json_object();
    for (unsigned i = 0; object && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        json_t *json;
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            json = list_to_json(field, *(char *const *)value, *(const size_t *)quantifier);
        else if (field_is_pointer(field)
                     ? *(void *const *)value != NULL
                     : field->label != PROTOBUF_C_LABEL_OPTIONAL || *(const protobuf_c_boolean *)quantifier)
            json = value_to_json(field, value);
        else
            continue;
        if (json_object_set_new_nocheck(object, field->name, json)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

char *json_to_text(const json_t *json) {
    // With 15 digits, a double comes back as it was typed.
    return json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

char *message_to_text(const ProtobufCMessage *message) {
    json_t *json = message_to_json(message);
    char *text = json_to_text(json);
    json_decref(json);
    return text;
}
