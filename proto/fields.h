// How protobuf-c lays a field out in its message.
#ifndef OFFRAMP_PROTO_FIELDS_H
#define OFFRAMP_PROTO_FIELDS_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

// Strings and messages are pointers, which are NULL when unset. Other optional fields have a flag.
static inline bool field_is_pointer(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
}

// The size of one element of a repeated field.
static inline size_t field_element_bytes(const ProtobufCFieldDescriptor *field) {
    if (field_is_pointer(field))
        return sizeof(void *);
    return field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_DOUBLE ? 8 : 4;
}

#endif
