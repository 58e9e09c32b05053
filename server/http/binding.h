// Makes a method's request from a URL's path, its query and the body.
#ifndef OFFRAMP_SERVER_HTTP_BINDING_H
#define OFFRAMP_SERVER_HTTP_BINDING_H

#include "server/http/exchange.h"

// The handler of every route that comes from the table of methods.
OfframpStatus binding_call(Exchange *exchange);

// Sets the fields that the route's {parameters} name.
OfframpStatus binding_read_path(Exchange *exchange, ProtobufCMessage *request);

#endif
