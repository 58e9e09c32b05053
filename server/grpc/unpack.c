#include "server/grpc/unpack.h"

#include <string.h>

#include "base/fail.h"
#include "proto/check.h"

// protobuf-c allocates without limit. Nothing sound grows more than bytes that are sent as 32-bit integers.
enum { MOST_GROWTH = 5, UNCOUNTED_BYTES = 64 * 1024 };

typedef struct {
    ApiCall *call;
    size_t taken, most;
    OfframpStatus status;
} Unpacker;

static void *take_memory(void *context, size_t size) {
    Unpacker *unpacker = context;
    unpacker->taken += size;
    if (unpacker->taken > unpacker->most)
        unpacker->status = FAIL(OFFRAMP_TOO_LARGE, "the message has too many parts");
    else if (unpacker->taken > UNCOUNTED_BYTES)
        unpacker->status = api_call_reserve(unpacker->call, size);
    return unpacker->status == OFFRAMP_OK ? region_alloc(unpacker->call->frame.region, size, 1) : NULL;
}

static void leave_to_region(void *context, void *memory) {
    (void)context, (void)memory;
}

static bool read_varint(uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(**at & 0x7F) << shift;
        if (!(*(*at)++ & 0x80))
            return true;
    }
    return false;
}

// Passes over one field, and gives its tag and the bytes that follow its length.
static bool read_field(uint8_t **at, const uint8_t *end, uint64_t *tag, ProtobufCBinaryData *value) {
    uint64_t length = 0, number;
    if (!read_varint(at, end, tag))
        return false;
    const ProtobufCWireType kind = *tag & 7;
    if (kind == PROTOBUF_C_WIRE_TYPE_32BIT || kind == PROTOBUF_C_WIRE_TYPE_64BIT)
        length = kind == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    else if (!read_varint(at, end, kind == PROTOBUF_C_WIRE_TYPE_VARINT ? &number : &length))
        return false;
    if (length > (uint64_t)(end - *at))
        return false;
    *value = (ProtobufCBinaryData){length, *at};
    *at += length;
    return true;
}

typedef struct {
    ProtobufCBinaryData last;
    size_t count;
} Files;

// Copies, or with no `to` only counts, all of a message but its file. Of two files the later counts, as
// protobuf has it. What cannot be read is copied too, for protobuf-c to refuse.
static size_t copy_all_but(uint32_t id, uint8_t *bytes, size_t size, uint8_t *to, Files *files) {
    size_t copied = 0;
    *files = (Files){0};
    for (uint8_t *at = bytes, *end = bytes + size; at < end;) {
        uint8_t *start = at;
        uint64_t tag;
        ProtobufCBinaryData value;
        if (!read_field(&at, end, &tag, &value)) {
            at = end;
        } else if (tag == (id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)) {
            *files = (Files){value, files->count + 1};
            continue;
        }
        if (to)
            memcpy(to + copied, start, (size_t)(at - start));
        copied += (size_t)(at - start);
    }
    return copied;
}

static OfframpStatus unpack(ApiCall *call, const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                            size_t size) {
    Unpacker unpacker = {call, 0, MOST_GROWTH * size + UNCOUNTED_BYTES, OFFRAMP_OK};
    ProtobufCAllocator allocator = {take_memory, leave_to_region, &unpacker};
    call->request = protobuf_c_message_unpack(type, &allocator, size, bytes);
    TRY(unpacker.status);
    return call->request ? message_check(call->request)
                         : FAIL(OFFRAMP_INVALID, "the message is no %s", type->name);
}

OfframpStatus unpack_request(ApiCall *call, const ProtobufCMessageDescriptor *type, uint8_t *bytes,
                             size_t size) {
    const char *body = call->method->body;
    const ProtobufCFieldDescriptor *field =
        body ? protobuf_c_message_descriptor_get_field_by_name(type, body) : NULL;
    if (!field || field->type != PROTOBUF_C_TYPE_BYTES)
        return unpack(call, type, bytes, size);
    Files files;
    const size_t rest_size = copy_all_but(field->id, bytes, size, NULL, &files);
    // KServe has a list of files, and other fields that may hold the image instead.
    const bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (is_list && files.count != 1)
        return unpack(call, type, bytes, size);
    if (rest_size > API_PLAIN_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "the fields beside %s have more than %d bytes", body, API_PLAIN_BYTES);
    uint8_t *rest = REGION_NEW(call->frame.region, uint8_t, rest_size);
    if (!rest)
        return FAIL_NO_MEMORY();
    TRY(unpack(call, type, rest, copy_all_but(field->id, bytes, size, rest, &files)));
    void *value = (char *)call->request + field->offset;
    void *quantifier = (char *)call->request + field->quantifier_offset;
    if (!is_list) {
        *(ProtobufCBinaryData *)value = files.last;
        *(protobuf_c_boolean *)quantifier = files.count > 0;
        return OFFRAMP_OK;
    }
    *(size_t *)quantifier = 1;
    *(void **)value = region_copy(call->frame.region, &files.last, sizeof files.last);
    return *(void **)value ? OFFRAMP_OK : FAIL_NO_MEMORY();
}
