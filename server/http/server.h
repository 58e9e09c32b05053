// The node over HTTP, on libmicrohttpd.
#ifndef OFFRAMP_SERVER_HTTP_SERVER_H
#define OFFRAMP_SERVER_HTTP_SERVER_H

#include "server/http/listener.h"
#include "server/node/node.h"

typedef struct HttpServer HttpServer;

// It takes the listener's socket. `threads` read requests and write replies; they run no frames.
OfframpStatus http_server_start(Node *node, const Listener *listener, int threads, HttpServer **started);

// Sends the replies that are due, and closes every connection. The node must have been drained.
void http_server_stop(HttpServer *server);

#endif
