// The dashboard's files, which the build puts in the program.
#ifndef OFFRAMP_SERVER_WEB_ASSETS_H
#define OFFRAMP_SERVER_WEB_ASSETS_H

#include "server/http/exchange.h"

// It serves the file that the path's parameter names, or the page itself if there is none.
OfframpStatus get_asset(Exchange *exchange);

#endif
