// The node over gRPC, on nghttp2. One thread reads requests and writes replies; it runs no frames.
#ifndef OFFRAMP_SERVER_GRPC_SERVER_H
#define OFFRAMP_SERVER_GRPC_SERVER_H

#include "server/http/listener.h"
#include "server/node/node.h"

typedef struct GrpcServer GrpcServer;

// It takes the listener's socket.
OfframpStatus grpc_server_start(Node *node, const Listener *listener, GrpcServer **started);

// Sends GOAWAY and the replies that are due, and closes every connection. The node must have been drained.
void grpc_server_stop(GrpcServer *server);

#endif
