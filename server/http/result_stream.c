#include "server/http/result_stream.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "server/api/results.h"
#include "server/http/result_text.h"

// Other connections wait while a piece is made. Proxies commonly close a response that is silent for 30 s.
enum { PIECE_BYTES = 8 * 1024, HEARTBEAT_MS = 10000 };

// It belongs to the response, which may outlast the exchange.
typedef struct {
    const ResultFormat *format;
    ResultFeed *feed;
    ApiCall caller; // Only its node and grant are set.
    Sleeper sleeper;
    int socket;

    FILE *writer; // Into `piece`.
    char *piece;
    size_t size, sent;
    double wrote_at;
} Stream;

static void wake(void *stream) {
    sleeper_wake(&((Stream *)stream)->sleeper);
}

static bool follows(const Stream *stream) {
    return stream->format->file_name == NULL;
}

static OfframpStatus write_events(Stream *stream) {
    TRY(api_call_check_grant(&stream->caller));
    while (ftell(stream->writer) < PIECE_BYTES) {
        ApiResultEvent *event;
        TRY(result_feed_next(stream->feed, &event));
        if (!event)
            break;
        // A file has no way to mark a hole, so it breaks off.
        if (!follows(stream) && event->has_missed)
            return OFFRAMP_NOT_FOUND;
        if (!stream->format->write(stream->writer, event))
            return FAIL_NO_MEMORY();
    }
    return OFFRAMP_OK;
}

// It also moves the client's place past the results that its filter has left out.
static void write_heartbeat(Stream *stream) {
    char cursor[CURSOR_BYTES];
    result_feed_position(stream->feed, cursor);
    stream->format->write(stream->writer, &(ApiResultEvent){.cursor = cursor});
}

// Returns 0 to go on, or how the response ends.
static ssize_t make_piece(Stream *stream) {
    rewind(stream->writer);
    stream->sent = 0;
    const OfframpStatus status = write_events(stream);
    const bool is_stopping = status == OFFRAMP_BUSY;
    if (status != OFFRAMP_OK && !is_stopping)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (ftell(stream->writer) == 0 && follows(stream) && clock_ms() - stream->wrote_at >= HEARTBEAT_MS)
        write_heartbeat(stream);
    if (fflush(stream->writer) != 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (stream->size > 0) {
        stream->wrote_at = clock_ms();
        return 0;
    }
    // libmicrohttpd does not watch a suspended connection, so nothing else would see its client go.
    if (is_stopping || !follows(stream) || poll(&(struct pollfd){stream->socket, POLLRDHUP, 0}, 1, 0) == 1)
        return MHD_CONTENT_READER_END_OF_STREAM;
    sleeper_sleep(&stream->sleeper);
    return 0;
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t room) {
    (void)position;
    Stream *stream = context;
    const ssize_t ending = stream->sent == stream->size ? make_piece(stream) : 0;
    if (ending)
        return ending;
    const size_t count = MIN(room, stream->size - stream->sent);
    memcpy(buffer, stream->piece + stream->sent, count);
    stream->sent += count;
    return (ssize_t)count;
}

static void free_stream(void *context) {
    Stream *stream = context;
    result_feed_close(stream->feed);
    sleeper_end(&stream->sleeper);
    if (stream->writer)
        fclose(stream->writer);
    free(stream->piece);
    free(stream);
}

static void add_file_headers(struct MHD_Response *response, const Stream *stream, int64_t missed) {
    char text[80];
    snprintf(text, sizeof text, "attachment; filename=\"%s\"", stream->format->file_name);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, text);
    result_feed_end(stream->feed, text);
    MHD_add_response_header(response, "Offramp-Next", text);
    snprintf(text, sizeof text, "%" PRId64, missed);
    MHD_add_response_header(response, "Offramp-Missed", text);
}

static OfframpStatus start_stream(Exchange *exchange, Stream *stream) {
    ApiResultsRequest request = OFFRAMP__V1__RESULTS_REQUEST__INIT;
    TRY(exchange_read_query(exchange, &request.base));
    // A browser that reconnects sends its first URL again, with its place in this header.
    const char *place = exchange_header(exchange, "Last-Event-ID");
    if (follows(stream) && place && *place)
        request.after = (char *)place;
    TRY(result_feed_open(exchange->node, &request, follows(stream) ? wake : NULL, stream, &stream->feed));
    ApiResultEvent *first;
    TRY(result_feed_next(stream->feed, &first));
    stream->writer = open_memstream(&stream->piece, &stream->size);
    if (!stream->writer || fputs(stream->format->opening, stream->writer) < 0 ||
        (follows(stream) && !stream->format->write(stream->writer, first)) || fflush(stream->writer) != 0)
        return FAIL_NO_MEMORY();

    struct MHD_Response *response = exchange->response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES, read_stream, stream, free_stream);
    if (!response)
        return FAIL_NO_MEMORY();
    exchange->code = MHD_HTTP_OK;
    // libmicrohttpd would send a last chunk after the headers, where the client expects its next reply.
    if (exchange->is_head)
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, stream->format->type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (follows(stream))
        MHD_add_response_header(response, "X-Accel-Buffering", "no"); // Or nginx holds events back.
    else
        add_file_headers(response, stream, first->missed);
    return OFFRAMP_OK;
}

static OfframpStatus respond_with_stream(Exchange *exchange, const ResultFormat *format) {
    Stream *stream = malloc(sizeof *stream);
    if (!stream)
        return FAIL_NO_MEMORY();
    *stream = (Stream){.format = format,
                       .caller = {.node = exchange->node, .grant = exchange->call.grant},
                       .sleeper = sleeper_of(exchange->connection),
                       .socket = exchange->socket,
                       .wrote_at = clock_ms()};
    const OfframpStatus status = start_stream(exchange, stream);
    if (status != OFFRAMP_OK)
        free_stream(stream);
    return status;
}

OfframpStatus get_events(Exchange *exchange) {
    return respond_with_stream(exchange, &events_format);
}

OfframpStatus get_json_lines(Exchange *exchange) {
    return respond_with_stream(exchange, &json_lines_format);
}

OfframpStatus get_csv(Exchange *exchange) {
    return respond_with_stream(exchange, &csv_format);
}
