#include "server/http/pages.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "server/http/openapi.h"
#include "server/http/result_stream.h"
#include "server/http/stream_frame.h"
#include "server/streams/streams.h"
#include "server/web/assets.h"

static OfframpStatus get_metrics(Exchange *exchange) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return FAIL_NO_MEMORY();
    node_write_metrics(exchange->node, stream);
    streams_write_metrics(node_streams(exchange->node), stream);
    fclose(stream);
    respond_with_text(exchange, "text/plain; version=0.0.4; charset=utf-8", text);
    return OFFRAMP_OK;
}

static OfframpStatus respond_to_probe(Exchange *exchange, OfframpStatus status) {
    if (status == OFFRAMP_OK)
        respond_with_text(exchange, "application/json", strdup("{\"status\":\"ok\"}\n"));
    else
        respond_with_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                           node_is_leaving(exchange->node) ? "stopping" : "stalled", offramp_error());
    return OFFRAMP_OK;
}

static OfframpStatus get_health(Exchange *exchange) {
    return respond_to_probe(exchange, node_check_health(exchange->node));
}

static OfframpStatus get_readiness(Exchange *exchange) {
    node_note_probe(exchange->node);
    return respond_to_probe(exchange, node_check_readiness(exchange->node));
}

static OfframpStatus get_openapi(Exchange *exchange) {
    respond_with_json(exchange, openapi_document());
    return OFFRAMP_OK;
}

const Route pages[] = {
    {"GET", "/", ROLE_ANYONE, get_asset, .type = "text/html", .about = "The dashboard."},
    {"GET", "/web/{name}", ROLE_ANYONE, .handle = get_asset},
    {"GET", "/v1/events", ROLE_READ, get_events, .type = "text/event-stream",
     .about = "Results as they are stored. The query is that of /v1/results, and Last-Event-ID resumes.",
     .query = API_TYPE(results_request)},
    {"GET", "/v1/results.jsonl", ROLE_READ, get_json_lines, .type = "application/x-ndjson",
     .about = "Every result that the query of /v1/results matches, one to a line.",
     .query = API_TYPE(results_request)},
    {"GET", "/v1/results.csv", ROLE_READ, get_csv, .type = "text/csv",
     .about = "The same, with a row for each detection.", .query = API_TYPE(results_request)},
    {"GET", "/v1/streams/{name}/frame", ROLE_READ, get_stream_frame, .respond = respond_with_stream_frame,
     .query = API_TYPE(stream_frame_request), .type = "image/jpeg",
     .about = "A stream's last answered frame, with its boxes."},
    {"GET", "/metrics", ROLE_READ, get_metrics, .type = "text/plain", .about = "Metrics for Prometheus."},
    {"GET", "/healthz", ROLE_ANYONE, get_health, .type = "application/json",
     .about = "Gives 503 if the node's work has stopped making progress."},
    {"GET", "/readyz", ROLE_ANYONE, get_readiness, .type = "application/json",
     .about = "The same, and 503 once the node is stopping."},
    {"GET", "/openapi.json", ROLE_ANY_KEY, get_openapi, .type = "application/json",
     .about = "This document."},
};
const int page_count = COUNT_OF(pages);
