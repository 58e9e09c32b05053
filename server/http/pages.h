// The routes that only HTTP has, and that are no method of the API.
#ifndef OFFRAMP_SERVER_HTTP_PAGES_H
#define OFFRAMP_SERVER_HTTP_PAGES_H

#include "server/http/exchange.h"

extern const Route pages[];
extern const int page_count;

#endif
