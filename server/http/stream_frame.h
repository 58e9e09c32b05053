// A stream's last answered frame, as an image that a browser can show.
#ifndef OFFRAMP_SERVER_HTTP_STREAM_FRAME_H
#define OFFRAMP_SERVER_HTTP_STREAM_FRAME_H

#include "server/http/exchange.h"

OfframpStatus get_stream_frame(Exchange *exchange);
void respond_with_stream_frame(Exchange *exchange);

#endif
