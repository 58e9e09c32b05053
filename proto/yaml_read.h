// YAML to messages, by way of JSON.
//
// YAML's scalars stay strings until a field gives them a type, so a source named "no" or "007" keeps its
// name. No failure repeats a value, since it may hold a password.
#ifndef OFFRAMP_PROTO_YAML_READ_H
#define OFFRAMP_PROTO_YAML_READ_H

#include "proto/json.h"

// Parses one document, in UTF-8 or UTF-16, into a new reference. An empty one is null.
OfframpStatus yaml_to_json(const char *text, size_t size, json_t **json);

// The failure does not name the file.
OfframpStatus yaml_file_to_json(Region *region, const char *path, int most_mebibytes, json_t **json);

// As message_from_json, for what yaml_to_json gave.
OfframpStatus message_from_yaml(ProtobufCMessage *message, json_t *yaml, Region *region);

#endif
