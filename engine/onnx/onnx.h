// Reading and writing ONNX files, which are untrusted.
#ifndef OFFRAMP_ENGINE_ONNX_ONNX_H
#define OFFRAMP_ENGINE_ONNX_ONNX_H

#include "engine/graph/graph.h"
#include "engine/offramp.h"

// A file in memory. It holds the only copy of the weights, which graphs point into.
typedef struct OnnxFile OnnxFile;

OfframpStatus onnx_open(const char *path, OnnxFile **file);
void onnx_close(OnnxFile *file);

// Makes a tensor with external data an error, before any file is looked for.
void onnx_forbid_external(OnnxFile *file);

// Fills an empty graph, which the file must outlive. The caller frees the graph, also on failure.
OfframpStatus onnx_read_graph(OnnxFile *file, Graph *graph);

// NULL if there is no such entry.
const char *onnx_metadata(const OnnxFile *file, const char *key);
OfframpStatus onnx_set_metadata(OnnxFile *file, const char *key, const char *value);

// Gives back the memory that reading external data took. It is read from disk again when needed.
void onnx_release_pages(const OnnxFile *file);

// Writes the file as it was read, with its present metadata. On failure `path` is untouched.
OfframpStatus onnx_save(const OnnxFile *file, const char *path, OfframpSaveMode mode);

#endif
