// A message's bytes as a call's request, within the node's memory.
#ifndef OFFRAMP_SERVER_GRPC_UNPACK_H
#define OFFRAMP_SERVER_GRPC_UNPACK_H

#include "server/api/call.h"

// Sets the call's request, which stays NULL if the bytes could not be read. A method's file, such as an
// image, is not copied: the request points into `bytes`.
OfframpStatus unpack_request(ApiCall *call, const ProtobufCMessageDescriptor *type, uint8_t *bytes,
                             size_t size);

#endif
