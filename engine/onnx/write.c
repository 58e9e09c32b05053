// Saving a model. Messages that change are copied, since other threads may be running the model.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "engine/onnx/file.h"

static OfframpStatus embed_tensor(const OnnxFile *file, Region *region, Onnx__Tensor **tensor) {
    if (!*tensor || !(*tensor)->is_external)
        return OFFRAMP_OK;
    Value value = {.name = (*tensor)->name};
    TRY(onnx_read_tensor(file, *tensor, region, &value));
    Onnx__Tensor *copy = *tensor = region_copy(region, *tensor, sizeof **tensor);
    if (!copy)
        return FAIL_NO_MEMORY();
    copy->has_is_external = copy->is_external = false;
    copy->n_external = 0;
    copy->has_raw = true;
    copy->raw.data = (uint8_t *)value.stored;
    copy->raw.len = (size_t)tensor_count(&value.tensor) * type_stored_size(value.tensor.type);
    return OFFRAMP_OK;
}

static OfframpStatus embed_attributes(const OnnxFile *file, Region *region, Onnx__Node **node) {
    Onnx__Node *copy = *node = region_copy(region, *node, sizeof **node);
    if (!copy ||
        !(copy->attributes = region_copy(region, copy->attributes, copy->n_attributes * sizeof(void *))))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < copy->n_attributes; i++) {
        if (!(copy->attributes[i] = region_copy(region, copy->attributes[i], sizeof(Onnx__Attribute))))
            return FAIL_NO_MEMORY();
        TRY(embed_tensor(file, region, &copy->attributes[i]->tensor));
    }
    return OFFRAMP_OK;
}

static OfframpStatus embed_external_data(const OnnxFile *file, Region *region, Onnx__Graph *graph) {
    graph->initializers = region_copy(region, graph->initializers, graph->n_initializers * sizeof(void *));
    graph->nodes = region_copy(region, graph->nodes, graph->n_nodes * sizeof(void *));
    if (!graph->initializers || !graph->nodes)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < graph->n_initializers; i++)
        TRY(embed_tensor(file, region, &graph->initializers[i]));
    for (size_t i = 0; i < graph->n_nodes; i++)
        TRY(embed_attributes(file, region, &graph->nodes[i]));
    return OFFRAMP_OK;
}

typedef struct {
    ProtobufCBuffer base;
    FILE *stream;
} StreamBuffer;

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    if (size)
        fwrite(bytes, 1, size, ((StreamBuffer *)buffer)->stream);
}

static OfframpStatus write_atomically(const Onnx__Model *model, const char *path) {
    char partial[PATH_MAX + 32];
    snprintf(partial, sizeof partial, "%s.%d.partial", path, gettid());
    FILE *stream = fopen(partial, "wbxe");
    if (!stream)
        return FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", path);
    onnx__model__pack_to_buffer(model, &(StreamBuffer){{append}, stream}.base);
    const bool is_written = !fflush(stream) && !ferror(stream) && !fsync(fileno(stream));
    if (!fclose(stream) && is_written && !rename(partial, path))
        return OFFRAMP_OK;
    const OfframpStatus status = FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", path);
    unlink(partial);
    return status;
}

static OfframpStatus save(const OnnxFile *file, const char *path, OfframpSaveMode mode, Region *region) {
    const char *folder = onnx_folder_of(path, region);
    if (!folder)
        return FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", path);
    const bool is_beside = !strcmp(folder, file->folder);
    for (const Mapping *mapping = file->mappings; is_beside && mapping; mapping = mapping->next)
        if (!strcmp(basename(path), mapping->location))
            return FAIL(OFFRAMP_INVALID, "%s holds the model's own weights; choose another name", path);

    Onnx__Model model = *file->model;
    Onnx__Graph graph = *model.graph;
    model.graph = &graph;
    if (mode == OFFRAMP_SAVE_PACKED_8)
        TRY(onnx_round_weights(file, region, &model));
    if (mode != OFFRAMP_SAVE_LINKED || !is_beside)
        TRY(embed_external_data(file, region, &graph));
    if (onnx__model__get_packed_size(&model) > ONNX_MAX_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "%s would be past the limit of 2 GiB for a model", path);
    return write_atomically(&model, path);
}

OfframpStatus onnx_save(const OnnxFile *file, const char *path, OfframpSaveMode mode) {
    Region region = {0};
    const OfframpStatus status = save(file, path, mode, &region);
    region_free(&region);
    return status;
}
