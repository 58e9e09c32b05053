// The OpenAPI document, made from offramp.proto's messages and comments and from the table of routes.
#ifndef OFFRAMP_SERVER_HTTP_OPENAPI_H
#define OFFRAMP_SERVER_HTTP_OPENAPI_H

#include <jansson.h>

// A new reference, or NULL if there is no memory.
json_t *openapi_document(void);

#endif
