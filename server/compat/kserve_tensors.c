#include "server/compat/kserve_tensors.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/vision/bmp.h"
#include "engine/vision/codec.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw contents are little-endian");

// A BYTES element is its length in four bytes, and then its bytes.
enum { LENGTH_BYTES = sizeof(uint32_t) };

typedef struct {
    char *name, *datatype;
    int columns; // 0 for a tensor of one dimension.
    // Writes one detection's part, and gives its end.
    void *(*write)(const ApiDetection *found, void *to);
} Output;

static void *write_box(const ApiDetection *found, void *to) {
    const float box[] = {found->box->x_min, found->box->y_min, found->box->x_max, found->box->y_max};
    return mempcpy(to, box, sizeof box);
}

static void *write_score(const ApiDetection *found, void *to) {
    return mempcpy(to, &found->score, sizeof found->score);
}

static void *write_class_id(const ApiDetection *found, void *to) {
    return mempcpy(to, &found->class_id, sizeof found->class_id);
}

static void *write_label(const ApiDetection *found, void *to) {
    const uint32_t length = (uint32_t)strlen(found->label);
    return mempcpy(mempcpy(to, &length, sizeof length), found->label, length);
}

static const Output outputs[] = {{"boxes", "FP32", 4, write_box},
                                 {"scores", "FP32", 0, write_score},
                                 {"class_ids", "INT32", 0, write_class_id},
                                 {"labels", "BYTES", 0, write_label}};

static const Output *output_named(const char *name) {
    for (int i = 0; i < COUNT_OF(outputs); i++)
        if (strcmp(outputs[i].name, name) == 0)
            return &outputs[i];
    return NULL;
}

static int64_t *shape_of(const Output *output, int64_t rows, Region *region, size_t *rank) {
    const int64_t shape[] = {rows, output->columns};
    *rank = output->columns ? 2 : 1;
    return region_copy(region, shape, sizeof shape);
}

static OfframpStatus describe(const Output *output, int64_t rows, Region *region,
                              Inference__TensorMetadata *to) {
    to->name = output->name;
    to->datatype = output->datatype;
    to->shape = shape_of(output, rows, region, &to->n_shape);
    return to->shape ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus tensors_describe(Region *region, Inference__ModelMetadataResponse *metadata) {
    metadata->n_inputs = 1;
    metadata->n_outputs = COUNT_OF(outputs);
    metadata->inputs = api_new_list(region, KSERVE_TYPE(tensor_metadata), metadata->n_inputs);
    metadata->outputs = api_new_list(region, KSERVE_TYPE(tensor_metadata), metadata->n_outputs);
    if (!metadata->inputs || !metadata->outputs)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < COUNT_OF(outputs); i++)
        TRY(describe(&outputs[i], -1, region, metadata->outputs[i]));
    return describe(&(Output){.name = "image", .datatype = "BYTES"}, 1, region, metadata->inputs[0]);
}

static OfframpStatus read_file(const Inference__InferTensor *input, const ProtobufCBinaryData *raw,
                               ProtobufCBinaryData *image) {
    for (size_t i = 0; i < input->n_shape; i++)
        if (input->shape[i] != 1)
            return FAIL(OFFRAMP_INVALID,
                        "a BYTES image must have the shape [1]; send each in its own request");
    if (raw && raw->len >= LENGTH_BYTES &&
        read_integer(raw->data, LENGTH_BYTES, false) == raw->len - LENGTH_BYTES)
        *image = (ProtobufCBinaryData){raw->len - LENGTH_BYTES, raw->data + LENGTH_BYTES};
    else if (!raw && input->contents && input->contents->n_bytes_contents == 1)
        *image = input->contents->bytes_contents[0];
    else
        return FAIL(OFFRAMP_INVALID, "a BYTES image must be one element: a length of 4 bytes, then the file");
    return OFFRAMP_OK;
}

// Packs the integers into bytes where they lie.
static OfframpStatus narrow(const Inference__InferTensorContents *contents, ProtobufCBinaryData *pixels) {
    *pixels = (ProtobufCBinaryData){contents->n_uint_contents, (uint8_t *)contents->uint_contents};
    for (size_t i = 0; i < pixels->len; i++) {
        if (contents->uint_contents[i] > UINT8_MAX)
            return FAIL(OFFRAMP_INVALID, "a UINT8 image holds %u", contents->uint_contents[i]);
        pixels->data[i] = (uint8_t)contents->uint_contents[i];
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_pixels(ApiCall *call, const Inference__InferTensor *input,
                                 const ProtobufCBinaryData *raw, ProtobufCBinaryData *image) {
    const size_t batch = input->n_shape == 4 && input->shape[0] == 1;
    const int64_t *shape = input->n_shape == 3 + batch ? input->shape + batch : NULL;
    if (!shape || shape[2] != 3 || MIN(shape[0], shape[1]) < 1 || MAX(shape[0], shape[1]) > IMAGE_MAX_SIDE)
        return FAIL(OFFRAMP_INVALID, "a UINT8 image must be RGB of the shape [height, width, 3]");
    const int height = (int)shape[0], width = (int)shape[1];
    ProtobufCBinaryData pixels = raw ? *raw : (ProtobufCBinaryData){0};
    if (!raw && input->contents)
        TRY(narrow(input->contents, &pixels));
    if (pixels.len != (size_t)height * width * 3)
        return FAIL(OFFRAMP_INVALID, "the image has %zu values, which is not %dx%dx3", pixels.len, height,
                    width);
    image->len = bmp_wrapped_bytes(width, height);
    image->data = call->room.data;
    if (image->len > call->room.len) {
        TRY(api_call_reserve(call, image->len));
        if (!(image->data = REGION_NEW(call->frame.region, uint8_t, image->len)))
            return FAIL_NO_MEMORY();
    }
    bmp_wrap(pixels.data, width, height, image->data);
    return OFFRAMP_OK;
}

OfframpStatus tensors_read(ApiCall *call, ProtobufCBinaryData *image) {
    const Inference__ModelInferRequest *request = call->request;
    for (size_t i = 0; i < request->n_outputs; i++)
        if (i == COUNT_OF(outputs) || !output_named(request->outputs[i]->name))
            return FAIL(
                OFFRAMP_INVALID,
                "the output \"%.64s\" is unknown or repeated; the outputs are boxes, scores, class_ids "
                "and labels",
                request->outputs[i]->name);
    if (request->n_inputs != 1 || request->n_raw_input_contents > 1 ||
        strcmp(request->inputs[0]->name, "image") != 0)
        return FAIL(OFFRAMP_INVALID, "the model takes one input, named image");
    const Inference__InferTensor *input = request->inputs[0];
    const ProtobufCBinaryData *raw = request->n_raw_input_contents ? request->raw_input_contents : NULL;
    if (strcmp(input->datatype, "BYTES") == 0)
        return read_file(input, raw, image);
    if (strcmp(input->datatype, "UINT8") == 0)
        return read_pixels(call, input, raw, image);
    return FAIL(OFFRAMP_INVALID, "the image must be a file as BYTES, or pixels as UINT8, not %.16s",
                input->datatype);
}

static OfframpStatus write_output(const Output *output, const ApiResult *result, Region *region,
                                  Inference__InferTensor *tensor, ProtobufCBinaryData *raw) {
    size_t most_bytes = 0;
    for (size_t i = 0; i < result->n_detections; i++)
        most_bytes += 4 * sizeof(float) + strlen(result->detections[i]->label);
    tensor->name = output->name;
    tensor->datatype = output->datatype;
    tensor->shape = shape_of(output, (int64_t)result->n_detections, region, &tensor->n_shape);
    uint8_t *end = raw->data = REGION_NEW(region, uint8_t, most_bytes);
    if (!tensor->shape || !end)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < result->n_detections; i++)
        end = output->write(result->detections[i], end);
    raw->len = (size_t)(end - raw->data);
    return OFFRAMP_OK;
}

OfframpStatus tensors_write(const Inference__ModelInferRequest *request, const ApiResult *result,
                            Region *region, Inference__ModelInferResponse *response) {
    const size_t count = request->n_outputs ? request->n_outputs : COUNT_OF(outputs);
    response->n_outputs = response->n_raw_output_contents = count;
    response->outputs = api_new_list(region, KSERVE_TYPE(infer_tensor), count);
    response->raw_output_contents = REGION_NEW(region, ProtobufCBinaryData, count);
    if (!response->outputs || !response->raw_output_contents)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY(write_output(request->n_outputs ? output_named(request->outputs[i]->name) : &outputs[i], result,
                         region, response->outputs[i], &response->raw_output_contents[i]));
    return OFFRAMP_OK;
}
