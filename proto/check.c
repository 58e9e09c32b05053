#include "proto/check.h"

#include <jansson.h>
#include <math.h>

#include "base/fail.h"
#include "proto/fields.h"

bool is_utf8(const char *text) {
    json_t *json = json_string(text);
    const bool made = json != NULL;
    json_decref(json);
    return made;
}

static OfframpStatus check_value(const ProtobufCFieldDescriptor *field, const void *value) {
    if ((field->type == PROTOBUF_C_TYPE_DOUBLE && !isfinite(*(const double *)value)) ||
        (field->type == PROTOBUF_C_TYPE_FLOAT && !isfinite(*(const float *)value)))
        return FAIL(OFFRAMP_INVALID, "%s must be a finite number", field->name);
    const void *pointer = field_is_pointer(field) ? *(void *const *)value : NULL;
    if (!pointer)
        return OFFRAMP_OK;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return message_check(pointer);
    return is_utf8(pointer) ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "%s must be a string of UTF-8", field->name);
}

OfframpStatus message_check(const ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            for (size_t i = 0; i < *(const size_t *)quantifier; i++)
                TRY(check_value(field, *(char *const *)value + i * field_element_bytes(field)));
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(const uint32_t *)quantifier == field->id) {
            TRY(check_value(field, value));
        }
    }
    return OFFRAMP_OK;
}
