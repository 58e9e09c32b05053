// libofframp: a model and pixels in, detections out.
//
// Errors.    A call that can fail returns an OfframpStatus and leaves the cause in offramp_error(). It
//            then hands over nothing to free. The library never prints or exits.
// Threads.   A model and a pool may be shared by any number of threads. A session belongs to one thread
//            at a time.
// Ownership. Pointers that a call returns belong to the object they came from. Sessions must be freed
//            before their model. Every free and close function accepts NULL.
#ifndef OFFRAMP_H
#define OFFRAMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// ---- The machine

typedef enum { OFFRAMP_FP32, OFFRAMP_BF16, OFFRAMP_INT8 } OfframpPrecision;
enum { OFFRAMP_PRECISION_COUNT = 3 };

// "fp32", "bf16" or "int8".
const char *offramp_precision_name(OfframpPrecision precision);

// Names the instruction-set tier in use. It fails if OFFRAMP_ISA names one that this CPU lacks.
OfframpStatus offramp_isa(const char **name);

// The cores that this process may use: its affinity mask, held to its cgroup's CPU quota.
int offramp_cpu_count(void);

// Threads that help one run at a time. They sleep between runs.
typedef struct OfframpPool OfframpPool;

// `threads` counts the caller, so a pool of 1 starts none.
OfframpStatus offramp_pool_create(int threads, OfframpPool **pool);
void offramp_pool_free(OfframpPool *pool);

// ---- Images

// Four bytes a pixel: red, green, blue and one that is ignored.
typedef struct {
    const uint8_t *pixels;
    int width, height;
    ptrdiff_t stride; // Bytes from one row to the next.
} OfframpImage;

typedef struct {
    const char *format; // "JPEG", "PNG", ...
    int width, height;  // Of the upright image, after EXIF rotation.
    int orientation;    // EXIF's, from 1 to 8.
} OfframpImageInfo;

// Reads only the header of an encoded image, and refuses one that is past the limits.
OfframpStatus offramp_image_probe(const void *bytes, size_t size, OfframpImageInfo *info);

// Keeps its buffers from one image to the next. It belongs to one thread at a time.
typedef struct OfframpDecoder OfframpDecoder;

OfframpStatus offramp_decoder_create(OfframpDecoder **decoder);
void offramp_decoder_free(OfframpDecoder *decoder);

// Decodes to an upright image, which lasts until the decoder's next use. It may come out reduced, but
// not to a long side under `long_side`; 0 asks for the full size.
OfframpStatus offramp_decode(OfframpDecoder *decoder, const void *bytes, size_t size, int long_side,
                             OfframpImage *image);

// ---- Models

typedef struct OfframpModel OfframpModel;

// What a file may leave unsaid. Zeroed options take everything from the file and its family.
typedef struct {
    const char *const *labels; // One for each class.
    int label_count;
    const char *channels;    // "rgb" or "bgr".
    const float *mean, *std; // Three each, in the model's channel order, on a scale of 0 to 255.
    float nms_iou;           // Of two boxes that overlap by more, the weaker is dropped. Up to 1.
    bool allow_unknown_head; // Open a graph whose outputs mean nothing to Offramp, to time or inspect it.
    bool whole_graph;        // Turn off the savings that rely on the score threshold, to measure them.
    bool self_contained;     // Refuse external data, as for a file from someone who may not read its folder.
    const char *const *taps; // Names from offramp_model_find_taps, for offramp_session_read_tap.
    int tap_count;
} OfframpModelOptions;

typedef enum { OFFRAMP_DETECTOR, OFFRAMP_CLASSIFIER, OFFRAMP_UNKNOWN_TASK } OfframpTask;

typedef struct {
    OfframpTask task;
    const char *family;      // Such as "yolov8".
    const char *assumptions; // What the family implied, in a sentence for the user. It may be empty.
    const char *const *labels;
    int label_count;
    int exit_count;    // Exits count from 0 here. The last is the full network.
    int width, height; // The input that the file was exported for.
    const int *sizes;  // The long sides worth serving, rising. One entry if the graph takes no other.
    int size_count;
    bool precisions[OFFRAMP_PRECISION_COUNT]; // bf16 needs a CPU that has it, and int8 a calibration.
    int64_t parameters;                       // Of all exits together.
} OfframpModelInfo;

// `options` may be NULL.
OfframpStatus offramp_model_open(const char *path, const OfframpModelOptions *options, OfframpModel **model);
void offramp_model_close(OfframpModel *model);
const OfframpModelInfo *offramp_model_info(const OfframpModel *model);

// The value of an entry in the file's metadata, or NULL.
const char *offramp_model_metadata(const OfframpModel *model, const char *key);

// Sets an entry for offramp_model_save. No other thread may be using the model.
OfframpStatus offramp_model_set_metadata(OfframpModel *model, const char *key, const char *value);

typedef enum {
    OFFRAMP_SAVE_LINKED,   // External data stays outside if the new file lies beside it.
    OFFRAMP_SAVE_PACKED,   // One self-contained file.
    OFFRAMP_SAVE_PACKED_8, // The same, with convolution weights rounded to 8 bits.
} OfframpSaveMode;

// Writes an ONNX file with the model's metadata, options and calibration. On failure `path` is untouched.
OfframpStatus offramp_model_save(const OfframpModel *model, const char *path, OfframpSaveMode mode);

// ---- Running

typedef struct OfframpSession OfframpSession;

OfframpStatus offramp_session_create(OfframpModel *model, OfframpSession **session);
void offramp_session_free(OfframpSession *session);

typedef struct {
    OfframpPrecision precision;
    int size;     // The long side that the frame is scaled to; 0 for the exported one.
    bool stretch; // Fill a square of `size`, or the exported input, and let the frame lose its shape.
} OfframpInput;

typedef struct {
    int64_t macs; // With every cell of the head computed, so a run may do fewer.
    int64_t parameters;
} OfframpCost;

// What reaching `exit` costs for a frame of this shape. It runs nothing and packs no weights.
OfframpStatus offramp_model_cost(const OfframpModel *model, const OfframpInput *input, int width, int height,
                                 int exit, OfframpCost *cost);

// The same for several exits on one frame, with a bit for each in `exits`. Shared work counts once.
OfframpStatus offramp_model_cost_of_exits(const OfframpModel *model, const OfframpInput *input, int width,
                                          int height, uint32_t exits, OfframpCost *cost);

// Scales a frame into the session and forgets the last one. `image` is not read after it returns. The
// first use of a shape plans it, and the first use of a precision packs its weights; later ones allocate
// nothing.
OfframpStatus offramp_session_begin(OfframpSession *session, const OfframpImage *image,
                                    const OfframpInput *input);

typedef struct {
    int exit;
    float min_score;
    int max_detections; // 0 for the default of 300.
    OfframpPool *pool;  // NULL, or a pool that helps unless another run holds it.
    // NULL, or asked between steps with the share of this call's MACs that is done. True cancels the run.
    bool (*should_stop)(void *context, float progress);
    void *context;
} OfframpRun;

// A classifier's box is the whole image.
typedef struct {
    float x_min, y_min, x_max, y_max; // In pixels of the image given to offramp_session_begin.
    float score;
    int class_id;
} OfframpDetection;

typedef struct {
    const OfframpDetection *detections; // By falling score. They last until the session's next use.
    int count;
} OfframpDetections;

// Runs the current frame to an exit. Call it again for another exit, earlier or later, or after
// OFFRAMP_CANCELLED: work that the exits share is not repeated.
OfframpStatus offramp_session_run(OfframpSession *session, const OfframpRun *run, OfframpDetections *result);

// ---- Calibrating int8

typedef struct OfframpCalibration OfframpCalibration;

OfframpStatus offramp_calibration_create(OfframpModel *model, OfframpCalibration **calibration);
void offramp_calibration_free(OfframpCalibration *calibration);

// Runs every exit on a frame in fp32, and notes the range of each layer.
OfframpStatus offramp_calibration_observe(OfframpCalibration *calibration, const OfframpImage *image,
                                          int size, OfframpPool *pool);

// Gives the model its int8 paths. The model may have no session at the time.
OfframpStatus offramp_calibration_apply(const OfframpCalibration *calibration);

// ---- Adding exits

// A map at the end of a block of layers. An added exit can read it without changing the model's own results.
typedef struct {
    const char *name; // In the ONNX graph.
    int channels, stride;
    int64_t macs;       // Of all that it depends on, at the exported size.
    const int *sources; // Indices of taps: of each stride, the last among this one and those it depends on.
    int source_count;
} OfframpTap;

// The taps come in the graph's order. No other thread may be using the model.
OfframpStatus offramp_model_find_taps(OfframpModel *model, const OfframpTap **taps, int *count);

// Channel c of cell (x, y) is data[y * row_stride + x * cell_stride + c].
typedef struct {
    const float *data;
    int height, width, channels;
    ptrdiff_t row_stride, cell_stride;
} OfframpMap;

// Runs the current frame as far as the taps of the model's options, and gives one. It lasts until the next
// frame.
OfframpStatus offramp_session_read_tap(OfframpSession *session, int index, OfframpMap *map);

typedef struct {
    int x, y, width, height;
} OfframpRectangle;

// Where the current frame lies in the network's input, whose corner is that of every map.
OfframpRectangle offramp_session_frame_place(const OfframpSession *session);

// ---- Looking inside

typedef struct {
    const char *name, *kind; // Such as "winograd 3x3 64>64 40x40".
    int64_t macs;            // Done over all runs, by the plain count.
    double ms;               // Over all runs.
} OfframpLayerTime;

// Starts or stops timing each step, and clears the totals of the current frame's plan.
void offramp_session_time_layers(OfframpSession *session, bool enabled);

// Fills in step `index` of the current frame's plan. False past the last.
bool offramp_session_layer_time(const OfframpSession *session, int index, OfframpLayerTime *layer);

// Measures the most GMAC/s that one core gives at a precision, in about 20 ms. 0 if it has no such kernel.
double offramp_peak_gmacs(OfframpPrecision precision);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
