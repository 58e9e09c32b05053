// The image inside a JSON request: the list at inputs[0].data. It is nearly all of the text, and a JSON tree
// would take 30 times its time and memory, so it is read where it lies.
#ifndef OFFRAMP_SERVER_COMPAT_KSERVE_DATA_H
#define OFFRAMP_SERVER_COMPAT_KSERVE_DATA_H

#include <protobuf-c/protobuf-c.h>

#include "base/status.h"

// What is between the list's brackets. If there is no such list, it is empty and at the end of the text.
// Nothing is checked here: the text around it is for a JSON parser.
ProtobufCBinaryData data_find(ProtobufCBinaryData json);

// Each puts the bytes that the text stands for in its place. Numbers may be flat, or nested as the shape is.
OfframpStatus data_read_numbers(ProtobufCBinaryData *data);
OfframpStatus data_read_base64(ProtobufCBinaryData *data);

#endif
