// Which URL leads where.
#ifndef OFFRAMP_SERVER_HTTP_ROUTES_H
#define OFFRAMP_SERVER_HTTP_ROUTES_H

#include "server/http/exchange.h"

// The routes of Offramp's own API, in order: those of its methods, then its pages. False after the last.
bool route_next(int *place, Route *route);

// The other server's API that a path belongs to, or NULL.
const Dialect *dialect_of(const char *path);

// Sets the exchange's route and parameters, or else its response.
void route_find(Exchange *exchange, const char *verb, const char *path);

#endif
