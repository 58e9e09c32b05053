// What a request must show before its route runs: that no other site's page sent it, and a key.
#ifndef OFFRAMP_SERVER_HTTP_GUARD_H
#define OFFRAMP_SERVER_HTTP_GUARD_H

#include "server/http/exchange.h"

// Judges the headers for the exchange's route. If the key may still come in the body, it passes and leaves
// the exchange unauthorised.
OfframpStatus exchange_guard(Exchange *exchange);

// The handler of such a route calls this before anything else. `key` is from the body, or NULL.
OfframpStatus exchange_authorize(Exchange *exchange, const char *key);

#endif
