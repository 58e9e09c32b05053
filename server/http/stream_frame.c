#include "server/http/stream_frame.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "server/api/methods.h"
#include "server/http/binding.h"

OfframpStatus get_stream_frame(Exchange *exchange) {
    ProtobufCMessage *request = API_NEW(&exchange->region, stream_frame_request);
    if (!request)
        return FAIL_NO_MEMORY();
    TRY(exchange_read_query(exchange, request));
    TRY(binding_read_path(exchange, request));
    exchange_call(exchange, api_find_method(&offramp_service, "GetStreamFrame"), request);
    return OFFRAMP_OK;
}

void respond_with_stream_frame(Exchange *exchange) {
    const ApiStreamFrame *frame = exchange->call.reply;
    void *jpeg = malloc(frame->jpeg.len);
    respond_with_bytes(exchange, "image/jpeg", jpeg ? memcpy(jpeg, frame->jpeg.data, frame->jpeg.len) : NULL,
                       frame->jpeg.len);
    if (!exchange->response)
        return;
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, frame->result->id);
    MHD_add_response_header(exchange->response, "Offramp-Result-Id", id);
    MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
}
