#include "server/http/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "proto/json.h"
#include "server/api/errors.h"

void respond_with_bytes(Exchange *exchange, const char *type, void *bytes, size_t size) {
    exchange->code = MHD_HTTP_OK;
    exchange->response = bytes ? MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!exchange->response) {
        free(bytes);
        return;
    }
    MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(exchange->response, "X-Content-Type-Options", "nosniff");
}

void respond_with_text(Exchange *exchange, const char *type, char *text) {
    respond_with_bytes(exchange, type, text, text ? strlen(text) : 0);
}

void respond_with_json(Exchange *exchange, json_t *json) {
    // The newline keeps a shell's prompt off curl's last line.
    char *text = json_to_text(json), *line = NULL;
    json_decref(json);
    if (text && asprintf(&line, "%s\n", text) < 0)
        line = NULL;
    free(text);
    respond_with_text(exchange, "application/json", line);
}

void respond_with_message(Exchange *exchange, const ProtobufCMessage *message) {
    respond_with_json(exchange, message_to_json(message));
}

void respond_with_error(Exchange *exchange, unsigned code, const char *name, const char *message) {
    ApiError error = OFFRAMP__V1__ERROR__INIT;
    ApiErrorReply reply = OFFRAMP__V1__ERROR_REPLY__INIT;
    error.code = (char *)name;
    error.message = (char *)message;
    reply.error = &error;
    respond_with_json(exchange, exchange->dialect ? exchange->dialect->describe_error(json_of_string(message))
                                                  : message_to_json(&reply.base));
    exchange->code = code;
}

void respond_with_failure(Exchange *exchange, OfframpStatus status, const char *message) {
    const ErrorKind *kind = api_report_error(exchange->node, status, message);
    respond_with_error(exchange, kind->http, kind->name, message);
    if (status == OFFRAMP_UNAUTHENTICATED && exchange->response)
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == OFFRAMP_BUSY && exchange->response) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%d",
                 (int)fmax(ceil(exchange->call.frame.retry_after_ms * 1e-3), 1));
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
}

void exchange_call(Exchange *exchange, const ApiMethod *method, void *request) {
    exchange->call.method = method;
    exchange->call.request = request;
    exchange->is_queued = api_call_start(&exchange->call);
    if (!exchange->is_queued)
        respond_with_outcome(exchange);
}

void respond_with_outcome(Exchange *exchange) {
    ApiCall *call = &exchange->call;
    api_call_finish(call);
    if (call->frame.status != OFFRAMP_OK)
        respond_with_failure(exchange, call->frame.status, call->frame.message);
    else if (exchange->route.respond)
        exchange->route.respond(exchange);
    else
        respond_with_message(exchange, call->reply);
    if (call->frame.status == OFFRAMP_OK && call->etag && exchange->response)
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ETAG, call->etag);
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
