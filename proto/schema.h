// The .proto files that a node serves, as the build compiled them.
#ifndef OFFRAMP_PROTO_SCHEMA_H
#define OFFRAMP_PROTO_SCHEMA_H

#include <protobuf-c/protobuf-c.h>

// The FileDescriptorProto with this file name, or that defines this symbol, such as "offramp.v1.Box". NULL
// if there is none.
const ProtobufCBinaryData *schema_file(const char *name);

// The comment above a message or service, or with a `member`, above its field or rpc. NULL if it has none.
const char *schema_comment(const char *type, const char *member);

#endif
