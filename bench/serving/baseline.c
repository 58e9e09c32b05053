// A YOLOv8 or YOLO11 server on OpenVINO, as fast as we can make one: POST a JPEG, and get boxes as JSON.
//
//   baseline KEY=VALUE... MODEL.xml...
//
// The pairs are OpenVINO's properties. Each model is one input shape, takes RGB bytes, and gives each
// level's box logits and then its class logits. A frame goes to the first that it fits. Any failure is fatal.
#include <arpa/inet.h>
#include <jansson.h>
#include <libyuv.h>
#include <math.h>
#include <microhttpd.h>
#include <openvino/c/openvino.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>
#include <unistd.h>

#include "base/numbers.h"

#define MIN_SCORE 0.25f
#define NMS_IOU 0.5f
enum { MOST_MODELS = 32, LEVELS = 3, BINS = 16, PADDING = 114, MOST_BOXES = 8400, MOST_BYTES = 8 << 20 };

#define MUST(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

typedef struct {
    ov_compiled_model_t *compiled;
    int width, height;
} Model;

typedef struct {
    float sides[4], score; // Left, top, right and bottom.
    int class_id;
} Box;

// Each connection has a thread and keeps all of this, so one decodes while another's request runs.
typedef struct {
    uint8_t body[MOST_BYTES], decoded[MOST_BYTES], scaled[MOST_BYTES];
    size_t size;
    tjhandle decoder;
    ov_infer_request_t *requests[MOST_MODELS];
    Box boxes[MOST_BOXES];
    int box_count;
} Client;

static Model models[MOST_MODELS];
static int model_count, long_side;

// It frees the handle, which is not what owns the memory.
static void *open_tensor(ov_tensor_t *tensor, int dims[4]) {
    void *data;
    ov_shape_t shape;
    MUST(ov_tensor_data(tensor, &data) == OK && ov_tensor_get_shape(tensor, &shape) == OK);
    for (int i = 0; i < 4; i++)
        dims[i] = (int)shape.dims[i];
    ov_shape_free(&shape);
    ov_tensor_free(tensor);
    return data;
}

static uint8_t *input_of(ov_infer_request_t *request, int dims[4]) {
    ov_tensor_t *tensor;
    MUST(ov_infer_request_get_input_tensor(request, &tensor) == OK);
    return open_tensor(tensor, dims);
}

static const float *output_of(ov_infer_request_t *request, int index, int dims[4]) {
    ov_tensor_t *tensor;
    MUST(ov_infer_request_get_output_tensor_by_index(request, index, &tensor) == OK);
    return open_tensor(tensor, dims);
}

// Gives the request that holds the frame, and the frame's pixels for each of the model's.
static ov_infer_request_t *prepare(Client *client, float *scale) {
    int width, height, sampling, colours, dims[4], reduction = 1, number = 0;
    MUST(tjDecompressHeader3(client->decoder, client->body, client->size, &width, &height, &sampling,
                             &colours) == 0);
    *scale = (float)MAX(width, height) / (float)long_side;
    const int fit_width = (int)lroundf((float)width / *scale),
              fit_height = (int)lroundf((float)height / *scale);
    while (reduction < 8 && MAX(width, height) / (2 * reduction) >= long_side)
        reduction *= 2;
    width = DIVIDE_UP(width, reduction);
    height = DIVIDE_UP(height, reduction);
    MUST((size_t)width * height * 4 <= MOST_BYTES);
    MUST(tjDecompress2(client->decoder, client->body, client->size, client->decoded, width, 0, height,
                       TJPF_RGBX, TJFLAG_FASTDCT | TJFLAG_FASTUPSAMPLE) == 0);
    while (models[number].width < fit_width || models[number].height < fit_height)
        MUST(++number < model_count);
    const Model *model = &models[number];
    if (!client->requests[number])
        MUST(ov_compiled_model_create_infer_request(model->compiled, &client->requests[number]) == OK);
    uint8_t *input = input_of(client->requests[number], dims);
    memset(input, PADDING, (size_t)model->width * model->height * 3);
    ARGBScale(client->decoded, width * 4, width, height, client->scaled, fit_width * 4, fit_width, fit_height,
              kFilterBilinear);
    ARGBToRGB24(client->scaled, fit_width * 4, input, model->width * 3, fit_width, fit_height);
    return client->requests[number];
}

static float expected_bin(const float *logits, ptrdiff_t step) {
    float total = 0, weighted = 0;
    for (int bin = 0; bin < BINS; bin++) {
        const float weight = expf(logits[bin * step]);
        total += weight;
        weighted += weight * (float)bin;
    }
    return weighted / total;
}

// Only cells whose best logit passes are decoded.
static void add_level(Client *client, ov_infer_request_t *request, int level, float scale) {
    int dims[4];
    const float *bins = output_of(request, 2 * level, dims),
                *logits = output_of(request, 2 * level + 1, dims);
    const int classes = dims[1], columns = dims[3], cells = dims[2] * columns;
    float best[MOST_BOXES];
    MUST(client->box_count + cells <= MOST_BOXES);
    memcpy(best, logits, cells * sizeof *best);
    for (int class_id = 1; class_id < classes; class_id++)
        for (int cell = 0; cell < cells; cell++)
            best[cell] = MAX(best[cell], logits[class_id * cells + cell]);
    for (int cell = 0; cell < cells; cell++) {
        if (best[cell] < logf(MIN_SCORE / (1 - MIN_SCORE)))
            continue;
        Box *box = &client->boxes[client->box_count++];
        *box = (Box){.score = 1 / (1 + expf(-best[cell]))};
        while (logits[box->class_id * cells + cell] < best[cell])
            box->class_id++;
        for (int side = 0; side < 4; side++) {
            const int place = side % 2 ? cell / columns : cell % columns;
            const float reach = expected_bin(bins + side * BINS * cells + cell, cells);
            box->sides[side] =
                ((float)place + 0.5f + (side < 2 ? -reach : reach)) * (float)(8 << level) * scale;
        }
    }
}

static int by_falling_score(const void *a, const void *b) {
    const float first = ((const Box *)a)->score, second = ((const Box *)b)->score;
    return (first < second) - (first > second);
}

static float area(float left, float top, float right, float bottom) {
    return MAX(right - left, 0) * MAX(bottom - top, 0);
}

static bool overlaps(const float *a, const float *b) {
    const float shared = area(MAX(a[0], b[0]), MAX(a[1], b[1]), MIN(a[2], b[2]), MIN(a[3], b[3]));
    return shared > NMS_IOU * (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared);
}

static char *suppress_and_write(Box *boxes, int count) {
    qsort(boxes, count, sizeof *boxes, by_falling_score);
    json_t *found = json_array();
    for (int i = 0, kept = 0; i < count; i++) {
        const Box box = boxes[i];
        bool is_new = true;
        for (int j = 0; j < kept && is_new; j++)
            is_new = boxes[j].class_id != box.class_id || !overlaps(boxes[j].sides, box.sides);
        if (!is_new)
            continue;
        boxes[kept++] = box;
        json_array_append_new(found, json_pack("{s:i, s:f, s:{s:f, s:f, s:f, s:f}}", "class_id", box.class_id,
                                               "score", box.score, "box", "x_min", box.sides[0], "y_min",
                                               box.sides[1], "x_max", box.sides[2], "y_max", box.sides[3]));
    }
    json_t *reply = json_pack("{s:o}", "detections", found);
    char *text = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(6));
    json_decref(reply);
    return text;
}

static char *detect(Client *client) {
    float scale;
    ov_infer_request_t *request = prepare(client, &scale);
    MUST(ov_infer_request_start_async(request) == OK && ov_infer_request_wait(request) == OK);
    client->box_count = 0;
    for (int level = 0; level < LEVELS; level++)
        add_level(client, request, level, scale);
    return suppress_and_write(client->boxes, client->box_count);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state) {
    (void)context, (void)path, (void)method, (void)version;
    static _Thread_local Client *client;
    if (!client) {
        client = calloc(1, sizeof *client);
        MUST(client && (client->decoder = tjInitDecompress()));
    }
    if (!*state) {
        *state = client;
        client->size = 0;
        return MHD_YES;
    }
    if (*size > 0) {
        MUST(client->size + *size <= MOST_BYTES);
        memcpy(client->body + client->size, bytes, *size);
        client->size += *size;
        *size = 0;
        return MHD_YES;
    }
    char *text = detect(client);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);
    const enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static void add_model(ov_core_t *core, const char *file) {
    MUST(model_count < MOST_MODELS);
    Model *model = &models[model_count++];
    ov_infer_request_t *request;
    int dims[4];
    MUST(ov_core_compile_model_from_file(core, file, "CPU", 0, &model->compiled) == OK);
    MUST(ov_compiled_model_create_infer_request(model->compiled, &request) == OK);
    input_of(request, dims);
    ov_infer_request_free(request);
    model->height = dims[1];
    model->width = dims[2];
    long_side = MAX(dims[1], dims[2]);
}

int main(int argc, char **argv) {
    ov_core_t *core;
    MUST(ov_core_create(&core) == OK);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *key = strsep(&value, "=");
        if (value)
            MUST(ov_core_set_property(core, "CPU", key, value, NULL) == OK);
        else
            add_model(core, key);
    }
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL,
                         on_request, NULL, MHD_OPTION_SOCK_ADDR, &loopback,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)256 * 1024, MHD_OPTION_END);
    MUST(daemon);
    printf("%d\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    // It ends when its input does.
    getchar();
    _exit(0);
}
