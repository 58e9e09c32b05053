// The routes whose response is a feed of results, written only as fast as the client reads it.
#ifndef OFFRAMP_SERVER_HTTP_RESULT_STREAM_H
#define OFFRAMP_SERVER_HTTP_RESULT_STREAM_H

#include "server/http/exchange.h"

OfframpStatus get_events(Exchange *exchange);
OfframpStatus get_json_lines(Exchange *exchange);
OfframpStatus get_csv(Exchange *exchange);

#endif
