#include "clients/c/reply.h"

#include <string.h>

#include "base/fail.h"
#include "proto/api.h"
#include "proto/json.h"

static OfframpStatus status_of_http(int http_status) {
    switch (http_status) {
    case 400:
    case 405:
        return OFFRAMP_INVALID;
    case 401:
        return OFFRAMP_UNAUTHENTICATED;
    case 403:
        return OFFRAMP_FORBIDDEN;
    case 404:
        return OFFRAMP_NOT_FOUND;
    case 409:
        return OFFRAMP_CONFLICT;
    case 412:
        return OFFRAMP_STALE;
    case 413:
        return OFFRAMP_TOO_LARGE;
    case 422:
        return OFFRAMP_IMPOSSIBLE;
    case 429:
    case 503:
        return OFFRAMP_BUSY;
    case 504:
        return OFFRAMP_CANCELLED;
    default:
        return OFFRAMP_SYSTEM;
    }
}

OfframpStatus reply_outcome(const ClientReply *reply) {
    if (reply->http_status / 100 == 2)
        return OFFRAMP_OK;
    const OfframpStatus status = status_of_http(reply->http_status);
    json_auto_t *json = json_loadb(reply->body, reply->body_bytes, 0, NULL);
    const char *message = json_string_value(json_object_get(json_object_get(json, "error"), "message"));
    if (message)
        return FAIL(status, "%s", message);
    return FAIL(status, "HTTP status %d%s", reply->http_status,
                reply->http_status / 100 == 3 ? ", and redirects are not followed" : "");
}

static void drop_unknown_fields(const ProtobufCMessageDescriptor *type, json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (json_is_object(json_array_get(json, i)))
            drop_unknown_fields(type, json_array_get(json, i));
    for (void *member = json_object_iter(json), *next; member; member = next) {
        next = json_object_iter_next(json, member);
        const char *name = json_object_iter_key(member);
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(type, name);
        if (!field)
            json_object_del(json, name);
        else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            drop_unknown_fields(field->descriptor, json_object_iter_value(member));
    }
}

OfframpStatus client_reply_read(const ClientReply *reply, const ProtobufCMessageDescriptor *type,
                                Region *region, void *message_pointer) {
    if (reply->status != OFFRAMP_OK)
        return FAIL(reply->status, "%s", reply->error);
    ProtobufCMessage *message = api_new(region, type);
    if (!message)
        return FAIL_NO_MEMORY();
    json_auto_t *json = NULL;
    OfframpStatus status = json_from_text(reply->body, reply->body_bytes, &json);
    if (status == OFFRAMP_OK) {
        drop_unknown_fields(type, json);
        status = message_from_json(message, json, region);
    }
    if (status != OFFRAMP_OK)
        return FAIL(status, "the reply is not an Offramp node's: %s", offramp_error());
    memcpy(message_pointer, &message, sizeof(void *));
    return OFFRAMP_OK;
}
