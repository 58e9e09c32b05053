#include "server/http/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/log.h"
#include "proto/json.h"

void respond_with_text(Exchange *exchange, const char *type, char *text) {
    exchange->code = MHD_HTTP_OK;
    exchange->response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!exchange->response) {
        free(text);
        return;
    }
    MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(exchange->response, "X-Content-Type-Options", "nosniff");
}

void respond_with_message(Exchange *exchange, const ProtobufCMessage *message) {
    // The newline keeps a shell's prompt off curl's last line.
    char *json = message_to_text(message), *line = NULL;
    if (json && asprintf(&line, "%s\n", json) < 0)
        line = NULL;
    free(json);
    respond_with_text(exchange, "application/json", line);
}

void respond_with_error(Exchange *exchange, unsigned code, const char *name, const char *message) {
    ApiError error = OFFRAMP__V1__ERROR__INIT;
    ApiErrorReply reply = OFFRAMP__V1__ERROR_REPLY__INIT;
    error.code = (char *)name;
    error.message = (char *)message;
    reply.error = &error;
    respond_with_message(exchange, &reply.base);
    exchange->code = code;
}

void respond_with_failure(Exchange *exchange, OfframpStatus status, const char *message) {
    static const struct {
        unsigned code;
        const char *name;
    } errors[] = {
        [OFFRAMP_INVALID] = {400, "invalid"},
        [OFFRAMP_UNSUPPORTED] = {400, "unsupported"},
        [OFFRAMP_TOO_LARGE] = {413, "too_large"},
        [OFFRAMP_IMPOSSIBLE] = {422, "impossible"},
        [OFFRAMP_NOT_FOUND] = {404, "not_found"},
        [OFFRAMP_BUSY] = {429, "overloaded"},
        [OFFRAMP_CANCELLED] = {504, "deadline_missed"},
        [OFFRAMP_NO_MEMORY] = {500, "no_memory"},
        [OFFRAMP_SYSTEM] = {500, "system"},
    };
    if (errors[status].code == MHD_HTTP_INTERNAL_SERVER_ERROR)
        LOG_ERROR("%s", message);
    if (status == OFFRAMP_BUSY && node_is_draining(exchange->node))
        respond_with_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping", message);
    else
        respond_with_error(exchange, errors[status].code, errors[status].name, message);
    if (status == OFFRAMP_BUSY && exchange->response) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%d", (int)fmax(ceil(exchange->call.retry_after_ms * 1e-3), 1));
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

typedef struct {
    ProtobufCMessage *message;
    Region *region;
    OfframpStatus status;
} QueryReader;

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size) {
    (void)kind;
    QueryReader *reader = context;
    if (strlen(name) != name_size || (value && strlen(value) != value_size))
        reader->status = FAIL(OFFRAMP_INVALID, "the query holds a NUL byte");
    else if (*name || value) // A stray & is harmless.
        reader->status = message_set_from_query(reader->message, name, value ? value : "", reader->region);
    return reader->status == OFFRAMP_OK ? MHD_YES : MHD_NO;
}

OfframpStatus exchange_read_query(Exchange *exchange, ProtobufCMessage *message) {
    QueryReader reader = {message, &exchange->region, OFFRAMP_OK};
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, read_parameter, &reader);
    return reader.status;
}
