#include "server/http/pages.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "server/http/openapi.h"

static OfframpStatus get_metrics(Exchange *exchange) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return FAIL_NO_MEMORY();
    node_write_metrics(exchange->node, stream);
    fclose(stream);
    respond_with_text(exchange, "text/plain; version=0.0.4; charset=utf-8", text);
    return OFFRAMP_OK;
}

static OfframpStatus get_health(Exchange *exchange) {
    respond_with_text(exchange, "application/json", strdup("{\"status\":\"ok\"}\n"));
    return OFFRAMP_OK;
}

static OfframpStatus get_readiness(Exchange *exchange) {
    return node_is_draining(exchange->node) ? FAIL(OFFRAMP_BUSY, "the node is stopping")
                                            : get_health(exchange);
}

static OfframpStatus get_openapi(Exchange *exchange) {
    respond_with_json(exchange, openapi_document());
    return OFFRAMP_OK;
}

const Route pages[] = {
    {"GET", "/metrics", ROLE_READ, get_metrics, .type = "text/plain", .about = "Metrics for Prometheus."},
    {"GET", "/healthz", ROLE_ANYONE, get_health, .type = "application/json",
     .about = "Answers while the node runs."},
    {"GET", "/readyz", ROLE_ANYONE, get_readiness, .type = "application/json",
     .about = "Answers while the node takes frames, and gives 503 once it is stopping."},
    {"GET", "/openapi.json", ROLE_DETECT, get_openapi, .type = "application/json", .about = "This document."},
};
const int page_count = COUNT_OF(pages);
