// What protobuf's wire format lets through, and JSON does not.
#ifndef OFFRAMP_PROTO_CHECK_H
#define OFFRAMP_PROTO_CHECK_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "base/status.h"

// Text ends up in JSON, which takes nothing else.
bool is_utf8(const char *text);

// Refuses a number that is not finite, which would read as unset, and a string that is not UTF-8.
OfframpStatus message_check(const ProtobufCMessage *message);

#endif
