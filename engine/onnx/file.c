// Opening a model file and its external data.
#include "engine/onnx/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/numbers.h"

// A one-byte varint can grow to eight bytes, and the first term covers a graph's many small messages.
enum { ALLOWANCE_BASE = 64 << 20, ALLOWANCE_PER_BYTE = 8 };
enum { OLDEST_OPSET = 7 };

static OfframpStatus fail_to_read(const char *path) {
    const OfframpStatus status = errno == ENOENT ? OFFRAMP_NOT_FOUND : OFFRAMP_SYSTEM;
    return FAIL(status, "cannot read %s: %m", path);
}

static OfframpStatus map_descriptor(int descriptor, const char *path, Mapping *mapping) {
    struct stat about;
    if (fstat(descriptor, &about))
        return fail_to_read(path);
    if (!S_ISREG(about.st_mode))
        return FAIL(OFFRAMP_INVALID, "%s is not a regular file", path);
    if (about.st_size == 0)
        return FAIL(OFFRAMP_INVALID, "%s is empty", path);
    if ((size_t)about.st_size > ONNX_MAX_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "%s is past the limit of 2 GiB for a model", path);
    mapping->size = (size_t)about.st_size;
    mapping->bytes = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return mapping->bytes == MAP_FAILED ? fail_to_read(path) : OFFRAMP_OK;
}

static OfframpStatus map_file(const char *path, Mapping *mapping) {
    // Opening a pipe would otherwise wait for a writer.
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail_to_read(path);
    const OfframpStatus status = map_descriptor(descriptor, path, mapping);
    close(descriptor);
    return status;
}

static void *take_memory(void *context, size_t size) {
    OnnxFile *file = context;
    file->allowance -= MIN(file->allowance, size + 1);
    return file->allowance ? region_alloc(&file->region, size, 1) : NULL;
}

static void keep_memory(void *context, void *memory) {
    (void)context;
    (void)memory;
}

OfframpStatus onnx_unpack(OnnxFile *file, const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                          size_t size, ProtobufCMessage **message) {
    ProtobufCAllocator allocator = {take_memory, keep_memory, file};
    *message = protobuf_c_message_unpack(descriptor, &allocator, size, bytes);
    if (*message)
        return OFFRAMP_OK;
    if (!file->allowance)
        return FAIL(OFFRAMP_TOO_LARGE, "it would take far more memory than a model of its size needs");
    return FAIL(OFFRAMP_INVALID, "it is not an ONNX file, or it is damaged or cut short");
}

static bool starts_with(const Mapping *mapping, const char *prefix) {
    return mapping->size >= strlen(prefix) && !memcmp(mapping->bytes, prefix, strlen(prefix));
}

static OfframpStatus unpack_model(OnnxFile *file, const Mapping *mapping) {
    if (starts_with(mapping, "PK\3\4"))
        return FAIL(OFFRAMP_UNSUPPORTED, "it is a ZIP archive, as PyTorch's files are; export it to ONNX");
    if (starts_with(mapping, "version https://git-lfs"))
        return FAIL(OFFRAMP_INVALID, "it is a Git LFS pointer; `git lfs pull` fetches the model itself");
    file->allowance = ALLOWANCE_BASE + ALLOWANCE_PER_BYTE * mapping->size;
    ProtobufCMessage *message;
    TRY(onnx_unpack(file, &onnx__model__descriptor, mapping->bytes, mapping->size, &message));
    const Onnx__Model *model = file->model = (Onnx__Model *)message;
    for (size_t i = 0; i < model->n_opsets; i++)
        if (onnx_is_default_domain(model->opsets[i]->domain))
            file->opset = (int)CLAMP(model->opsets[i]->version, 0, INT_MAX);
    if (!model->graph || !file->opset)
        return FAIL(OFFRAMP_INVALID, "it has no %s, so it is not an ONNX file or is cut short",
                    model->graph ? "opset" : "graph");
    if (file->opset < OLDEST_OPSET)
        return FAIL(OFFRAMP_UNSUPPORTED, "its opset %d is too old; export it with opset 9 to 21",
                    file->opset);
    return OFFRAMP_OK;
}

const char *onnx_folder_of(const char *path, Region *region) {
    char *copy = region_string(region, path), real[PATH_MAX];
    return copy && realpath(dirname(copy), real) ? region_string(region, real) : NULL;
}

// The message is a copy, so replacing the file on disk cannot harm a running model.
static OfframpStatus load(const char *path, OnnxFile *file) {
    file->folder = onnx_folder_of(path, &file->region);
    if (!file->folder)
        return fail_to_read(path);
    Mapping mapping;
    TRY(map_file(path, &mapping));
    const OfframpStatus status = unpack_model(file, &mapping);
    munmap(mapping.bytes, mapping.size);
    return status == OFFRAMP_OK ? status : FAIL(status, "%s: %s", path, offramp_error());
}

OfframpStatus onnx_open(const char *path, OnnxFile **file) {
    OnnxFile *opened = calloc(1, sizeof *opened);
    const OfframpStatus status = opened ? load(path, opened) : FAIL_NO_MEMORY();
    if (status != OFFRAMP_OK)
        onnx_close(opened);
    *file = status == OFFRAMP_OK ? opened : NULL;
    return status;
}

void onnx_close(OnnxFile *file) {
    if (!file)
        return;
    for (const Mapping *mapping = file->mappings; mapping; mapping = mapping->next)
        munmap(mapping->bytes, mapping->size);
    region_free(&file->region);
    free(file);
}

static bool lies_in(const char *real, const char *folder) {
    const size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return !strncmp(real, folder, length) && real[length] == '/';
}

void onnx_forbid_external(OnnxFile *file) {
    file->forbids_external = true;
}

OfframpStatus onnx_map_external(OnnxFile *file, const Onnx__Tensor *tensor) {
    if (!tensor->is_external)
        return OFFRAMP_OK;
    if (file->forbids_external)
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "it keeps weights in another file; `offramp pack` makes one file of it");
    const char *location = onnx_find_entry(tensor->external, tensor->n_external, "location");
    if (!location)
        return FAIL(OFFRAMP_INVALID, "tensor \"%s\" is external but names no file", tensor->name);
    for (const Mapping *mapping = file->mappings; mapping; mapping = mapping->next)
        if (!strcmp(mapping->location, location))
            return OFFRAMP_OK;

    // The name is judged first, so that the error tells nothing of which files exist elsewhere.
    char path[PATH_MAX], real[PATH_MAX];
    if (location[0] == '/' || !strncmp(location, "../", 3) || strstr(location, "/../") ||
        snprintf(path, sizeof path, "%s/%s", file->folder, location) >= (int)sizeof path)
        return FAIL(OFFRAMP_INVALID, "its external data \"%s\" must lie in the model's folder", location);
    if (!realpath(path, real))
        return FAIL(OFFRAMP_NOT_FOUND, "it keeps weights in %s, which cannot be read: %m", path);
    if (!lies_in(real, file->folder))
        return FAIL(OFFRAMP_INVALID, "its external data %s is a link out of the model's folder; copy it in",
                    path);
    Mapping *mapping = REGION_NEW(&file->region, Mapping, 1);
    if (!mapping)
        return FAIL_NO_MEMORY();
    TRY(map_file(real, mapping));
    mapping->location = location;
    mapping->next = file->mappings;
    file->mappings = mapping;
    return OFFRAMP_OK;
}

void onnx_release_pages(const OnnxFile *file) {
    for (const Mapping *mapping = file->mappings; mapping; mapping = mapping->next)
        madvise(mapping->bytes, mapping->size, MADV_DONTNEED);
}

bool onnx_is_default_domain(const char *domain) {
    return !domain[0] || !strcmp(domain, "ai.onnx");
}

const char *onnx_find_entry(Onnx__Entry *const *entries, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(entries[i]->key, key))
            return entries[i]->value;
    return NULL;
}

const char *onnx_metadata(const OnnxFile *file, const char *key) {
    return onnx_find_entry(file->model->metadata, file->model->n_metadata, key);
}

OfframpStatus onnx_set_metadata(OnnxFile *file, const char *key, const char *value) {
    Onnx__Model *model = file->model;
    Onnx__Entry **entries = REGION_NEW(&file->region, Onnx__Entry *, model->n_metadata + 1);
    Onnx__Entry *entry = REGION_NEW(&file->region, Onnx__Entry, 1);
    if (!entries || !entry)
        return FAIL_NO_MEMORY();
    onnx__entry__init(entry);
    entry->key = region_string(&file->region, key);
    entry->value = region_string(&file->region, value);
    if (!entry->key || !entry->value)
        return FAIL_NO_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < model->n_metadata; i++)
        if (strcmp(model->metadata[i]->key, key) != 0)
            entries[count++] = model->metadata[i];
    entries[count++] = entry;
    model->metadata = entries;
    model->n_metadata = count;
    return OFFRAMP_OK;
}
