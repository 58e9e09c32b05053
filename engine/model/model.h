// What the parts of engine/model share.
#ifndef OFFRAMP_ENGINE_MODEL_MODEL_H
#define OFFRAMP_ENGINE_MODEL_MODEL_H

#include "engine/heads/head.h"
#include "engine/onnx/onnx.h"

enum { MODEL_MAX_SIZES = 16, MODEL_MAX_SIDE = 4096, MODEL_ASSUMPTION_BYTES = 512 };

#define METADATA_CALIBRATION "offramp.calibration"

struct OfframpModel {
    OfframpModelInfo info;
    OnnxFile *file;
    json_t *settings; // The file's "offramp.model" entry, with the user's options laid over it.
    json_t *labels;   // Owns the strings of info.labels.
    Graph graph;
    Head head;
    Preprocessing preprocessing;
    Network *network;
    int multiple;  // Of the sides of any input that the graph takes; 0 if it takes only the exported one.
    int tap_count; // The head's last outputs are the taps that the options asked for, on an exit past its
                   // last.
    int sizes[MODEL_MAX_SIZES];
    char assumptions[MODEL_ASSUMPTION_BYTES];
};

// Adds a sentence to what the user is told at start.
__attribute__((format(printf, 2, 3))) void model_assume(OfframpModel *model, const char *format, ...);

// ---- settings.c

// Sets model->settings, and puts the options in the metadata for offramp_model_save.
OfframpStatus settings_load(OfframpModel *model, const OfframpModelOptions *options);

// A member of the settings' "input", or NULL.
json_t *settings_input(const OfframpModel *model, const char *key);

// ---- input.c

// What a graph did to its input before its first layer. y = (x - mean) / std.
typedef struct {
    bool normalizes, takes_bytes, is_channels_last;
    float mean[3], std[3];
} InputStage;

// Simplifies the graph for one image, and makes the first layer's [1, 3, H, W] its input. Sides that the file
// leaves free become `width` and `height`, and `*is_free` tells of it.
OfframpStatus input_prepare(Graph *graph, int width, int height, bool *is_free, InputStage *stage);

// Sets model->preprocessing from the family, the graph and the settings.
OfframpStatus preprocessing_choose(OfframpModel *model, const InputStage *stage);

// ---- labels.c

OfframpStatus labels_choose(OfframpModel *model);

// ---- placement.c

// Where a frame goes in the network's input.
typedef struct {
    Shape input;
    OfframpRectangle from, to; // In the frame, and in the input.
} Placement;

OfframpStatus placement_find(const OfframpModel *model, const OfframpInput *input, int width, int height,
                             Placement *placement);

// Finds which other inputs the network takes, and sets model->multiple and the sizes.
OfframpStatus placement_probe(OfframpModel *model);

// ---- taps.c

// Adds the options' taps to the head's outputs.
OfframpStatus taps_expose(OfframpModel *model, const OfframpModelOptions *options);

// ---- session.c

Runner *session_runner(OfframpSession *session);

#endif
