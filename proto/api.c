#include "proto/api.h"

void *api_new(Region *region, const ProtobufCMessageDescriptor *type) {
    void *message = region_alloc(region, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *api_new_list(Region *region, const ProtobufCMessageDescriptor *type, size_t count) {
    void **list = REGION_NEW(region, void *, count);
    for (size_t i = 0; list && i < count; i++) {
        list[i] = api_new(region, type);
        if (!list[i])
            return NULL;
    }
    return list;
}
