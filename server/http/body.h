// Receiving a request's body, within its route's limit and the node's memory.
#ifndef OFFRAMP_SERVER_HTTP_BODY_H
#define OFFRAMP_SERVER_HTTP_BODY_H

#include "server/http/exchange.h"

// Refuses, from the headers alone, a body that is too large or that is compressed.
OfframpStatus body_check_headers(const Exchange *exchange);

// A reply cannot be sent while a body is arriving, so after a failure the rest is dropped. False if it has
// gone on for so long that the connection should be closed.
bool body_add(Exchange *exchange, const char *bytes, size_t size);

// Makes `body` hold all that has come.
void body_finish(Exchange *exchange);

void body_free(Exchange *exchange);

#endif
