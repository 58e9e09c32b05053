// Finding a tensor's elements, wherever the file keeps them.
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/onnx/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are used in the file's byte order");

static OfframpStatus find_external(const OnnxFile *file, const Onnx__Tensor *tensor, size_t bytes,
                                   const void **stored) {
    const char *location = onnx_find_entry(tensor->external, tensor->n_external, "location");
    const char *offset_text = onnx_find_entry(tensor->external, tensor->n_external, "offset");
    const char *length_text = onnx_find_entry(tensor->external, tensor->n_external, "length");
    const Mapping *mapping = file->mappings;
    while (mapping && location && strcmp(mapping->location, location) != 0)
        mapping = mapping->next;
    char *rest = "";
    const size_t offset = offset_text ? strtoull(offset_text, &rest, 10) : 0;
    if (!mapping || *rest || (length_text && strtoull(length_text, NULL, 10) != bytes))
        return FAIL(OFFRAMP_INVALID, "tensor \"%s\" has a wrong external offset or length", tensor->name);
    if (offset > mapping->size || bytes > mapping->size - offset)
        return FAIL(OFFRAMP_INVALID,
                    "%s/%s is too short for tensor \"%s\": is it cut short, or another file?", file->folder,
                    location, tensor->name);
    *stored = mapping->bytes + offset;
    return OFFRAMP_OK;
}

typedef struct {
    const void *elements;
    size_t count, size;
} List;

static List typed_list(const Onnx__Tensor *tensor) {
    switch (tensor->type) {
    case TYPE_FLOAT:
        return (List){tensor->floats, tensor->n_floats, sizeof *tensor->floats};
    case TYPE_DOUBLE:
        return (List){tensor->doubles, tensor->n_doubles, sizeof *tensor->doubles};
    case TYPE_INT64:
        return (List){tensor->integers, tensor->n_integers, sizeof *tensor->integers};
    case TYPE_UINT32:
    case TYPE_UINT64:
        return (List){tensor->naturals, tensor->n_naturals, sizeof *tensor->naturals};
    default:
        return (List){tensor->narrow, tensor->n_narrow, sizeof *tensor->narrow};
    }
}

// A list may be wider than its type, and then the low bytes of each entry are the element.
static const void *narrow_list(List list, size_t size, Region *region) {
    if (list.size == size)
        return list.elements;
    char *narrowed = region_alloc(region, list.count, size);
    for (size_t i = 0; narrowed && i < list.count; i++)
        memcpy(narrowed + i * size, (const char *)list.elements + i * list.size, size);
    return narrowed;
}

OfframpStatus onnx_read_tensor(const OnnxFile *file, const Onnx__Tensor *tensor, Region *region,
                               Value *value) {
    const size_t size = type_stored_size((Type)tensor->type);
    if (!size)
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "tensor \"%s\" has ONNX element type %d, which Offramp does not read", value->name,
                    tensor->type);
    Shape shape = {.rank = (int)MIN(tensor->n_dims, SHAPE_MAX_RANK)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = tensor->dims[i];
    if (tensor->n_dims > SHAPE_MAX_RANK || !shape_is_valid(&shape))
        return FAIL(OFFRAMP_INVALID, "tensor \"%s\" has a negative or too large shape", value->name);
    value->tensor = (Tensor){.type = (Type)tensor->type, .shape = shape};

    const size_t count = (size_t)tensor_count(&value->tensor);
    if (tensor->is_external)
        return find_external(file, tensor, count * size, &value->stored);
    const List list = typed_list(tensor);
    if (tensor->raw.len ? tensor->raw.len != count * size : list.count != count)
        return FAIL(OFFRAMP_INVALID, "tensor \"%s\" does not hold the %zu elements that its shape says",
                    value->name, count);
    if (count == 0)
        value->stored = "";
    else
        value->stored = tensor->raw.len ? tensor->raw.data : narrow_list(list, size, region);
    return value->stored ? OFFRAMP_OK : FAIL_NO_MEMORY();
}
