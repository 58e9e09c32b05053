// What the parts of engine/onnx share.
#ifndef OFFRAMP_ENGINE_ONNX_FILE_H
#define OFFRAMP_ENGINE_ONNX_FILE_H

#include "engine/onnx/onnx.h"
#include "engine/onnx/schema.pb-c.h"

// Protocol buffers cannot be longer.
#define ONNX_MAX_BYTES ((size_t)INT32_MAX)

// An attribute's `kind`.
enum { ATTRIBUTE_REAL = 1, ATTRIBUTE_INTEGER = 2 };

typedef struct Mapping {
    struct Mapping *next;
    const char *location; // As the model names it.
    uint8_t *bytes;
    size_t size;
} Mapping;

struct OnnxFile {
    Region region;
    size_t allowance; // Bytes that unpacking may still take.
    const char *folder;
    Onnx__Model *model;
    int opset;
    bool forbids_external;
    Mapping *mappings;
};

// The file keeps the message.
OfframpStatus onnx_unpack(OnnxFile *file, const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                          size_t size, ProtobufCMessage **message);

// The real path of the folder that `path` lies in, or NULL with errno set.
const char *onnx_folder_of(const char *path, Region *region);

const char *onnx_find_entry(Onnx__Entry *const *entries, size_t count, const char *key);
bool onnx_is_default_domain(const char *domain);

// Maps the file that holds a tensor's data, if that is external.
OfframpStatus onnx_map_external(OnnxFile *file, const Onnx__Tensor *tensor);

// Checks a tensor, whose data is mapped if external, and sets a value's type, shape and `stored` from it.
OfframpStatus onnx_read_tensor(const OnnxFile *file, const Onnx__Tensor *tensor, Region *region,
                               Value *value);

// Stores the convolutions' weights in 8 bits. It changes `model` and its graph, and nothing below them.
OfframpStatus onnx_round_weights(const OnnxFile *file, Region *region, Onnx__Model *model);

#endif
