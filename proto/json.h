// Messages to and from JSON, driven by protobuf-c's descriptors.
//
// Fields keep their snake_case names. Integers are JSON numbers, and a float has six significant digits.
// Zeros and empty lists are written; an optional field that is unset is left out, and null reads as unset.
#ifndef OFFRAMP_PROTO_JSON_H
#define OFFRAMP_PROTO_JSON_H

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

#include "base/region.h"
#include "base/status.h"

// A new reference, or NULL if there is no memory.
json_t *message_to_json(const ProtobufCMessage *message);

// The same for one value. Bytes that are not UTF-8 become question marks.
json_t *json_of_float(float value);
json_t *json_of_string(const char *text);

// One line with no newline, for the caller to free. NULL if there is no memory.
char *message_to_text(const ProtobufCMessage *message);

// The same for a JSON value, such as a message with fields added.
char *json_to_text(const json_t *json);

// Parses a JSON document into a new reference. A key that appears twice is refused.
OfframpStatus json_from_text(const char *text, size_t size, json_t **json);

// Fills in an initialised message, whose strings and parts then live in `region`. The failure names the
// field that is unknown, missing or of the wrong type.
OfframpStatus message_from_json(ProtobufCMessage *message, const json_t *json, Region *region);
OfframpStatus message_from_text(ProtobufCMessage *message, const char *text, size_t size, Region *region);

// Sets one number, flag or string from the way that it is written in a URL's query.
OfframpStatus message_set_from_query(ProtobufCMessage *message, const char *name, const char *text,
                                     Region *region);

// Looks a field up by name. The failure lists the fields that there are.
OfframpStatus message_find_field(const ProtobufCMessageDescriptor *type, const char *name,
                                 const ProtobufCFieldDescriptor **field);

#endif
