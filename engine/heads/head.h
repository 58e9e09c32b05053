// What a model's last layers mean. Offramp cuts off a file's own decoding and does it here, where it can
// skip every cell that scores too low.
#ifndef OFFRAMP_ENGINE_HEADS_HEAD_H
#define OFFRAMP_ENGINE_HEADS_HEAD_H

#include <jansson.h>

#include "engine/runtime/network.h"

enum { HEAD_MAX_LEVELS = 8 };

typedef enum {
    FIT_CORNER,  // Keep the frame's shape, and pad on the right and below.
    FIT_CENTER,  // Keep its shape, and pad evenly.
    FIT_STRETCH, // Fill the input.
    FIT_CROP,    // Fill the input from the middle of the frame.
} Fit;

// How a frame becomes the network's input.
typedef struct {
    Fit fit;
    float crop; // The share of the short side that FIT_CROP keeps.
    uint8_t pad[3];
    bool is_bgr;
    float mean[3], std[3];
} Preprocessing;

typedef enum {
    HEAD_UNKNOWN,
    HEAD_SOFTMAX, // A classifier with one answer.
    HEAD_SIGMOID, // A classifier with a score for each class alone.
    HEAD_LTRB,    // Offramp's own: from the cell's centre to the box's four sides, in strides and at least 0.
    HEAD_DISTANCES, // From the cell to the box's four sides, each a number or a distribution over `bins`.
    HEAD_OFFSETS,   // YOLOX: the box's centre from the cell's corner, and the logarithms of its sides.
    HEAD_ANCHORS,   // YOLOv5: sigmoids that move and scale an anchor.
    HEAD_PRIORS,    // SSD: offsets from a list of boxes, and a softmax whose class 0 is the background.
} HeadKind;

// What is known of a head of the kind HEAD_UNKNOWN.
typedef enum {
    UNKNOWN_OUTPUTS,  // Nothing. An operator that Offramp lacks may be hiding a known family.
    UNKNOWN_DETECTOR, // It suppresses boxes, but is of another family.
    UNKNOWN_TASK,     // It segments, finds poses, or the like.
} UnknownHead;

// Which boxes are dropped for others.
typedef struct {
    float iou;            // 1 where the network itself gives one box for each object.
    bool has_one_class;   // A box has only its best class.
    bool crosses_classes; // Boxes of different classes compete too.
    bool clips_first;     // Overlap is measured inside the frame.
    bool votes;           // A kept box moves towards those that it drops.
} Suppression;

// Anchor a's numbers start at channel `first + a * step` of a network output. `count` is 0 if there are none.
typedef struct {
    int output, first, step, count;
} Channels;

// One grid of cells.
typedef struct {
    int stride, anchor_count;
    Channels scores, boxes, objectness;
    const float *anchors; // Pixels: a width and height for each anchor.
    const float *priors;  // Pixels: a centre, width and height for each anchor of each cell. An SSD that has
    float cell_sides[2];  // none centres its anchors in cells of this width and height.
} Level;

typedef struct {
    Level levels[HEAD_MAX_LEVELS];
    int level_count;
    int logits; // A classifier's output.
} HeadExit;

typedef struct {
    HeadKind kind;
    UnknownHead unknown;
    const char *family;
    Preprocessing preprocessing; // What the family implies.
    int class_count;             // Without a background.
    bool keeps_own_scores;       // A classifier's output is not logits, but what the graph made of them.
    int bins;
    float cell_center;      // Where in its cell a distance starts, from 0 to 1.
    float prior_factors[4]; // SSD's "variances".
    Suppression suppression;
    HeadExit *exits;
    int exit_count;
    int added_count; // So many of the first exits are of the kind HEAD_LTRB, whatever the head's own is.
    float added_iou; // Theirs, in place of the suppression's.
    NetworkOutput *outputs;
    int output_count;
} Head;

// These fill in a head that lives in the graph's region. The graph is simplified, and its one input is
// [1, 3, H, W].

// Reads the head that a model's "offramp.model" entry declares.
OfframpStatus head_read(Graph *graph, const json_t *settings, Head *head);

// Tells the family from the graph. Where it cannot, the kind is HEAD_UNKNOWN, the outputs are still set,
// and offramp_error() says why. `task` is the word for it in the file's metadata, or NULL.
OfframpStatus head_recognize(Graph *graph, const char *task, Head *head);

// How many of the graph's outputs come before those of the settings' "added_exits".
int head_count_own_outputs(const Graph *graph, const json_t *settings);

// Puts those exits before a detector's own.
OfframpStatus head_add_exits(Graph *graph, const json_t *settings, Head *head);

static inline HeadKind head_exit_kind(const Head *head, int exit) {
    return exit < head->added_count ? HEAD_LTRB : head->kind;
}

// How many pixels of the graph's input a cell of a [1, C, H, W] map is wide.
int map_stride(const Graph *graph, const Value *map);

// Where a frame lies in the network's input, in pixels of that input.
typedef struct {
    float left, top, width, height;
    int frame_width, frame_height;
} FrameView;

// The buffers of one session.
typedef struct HeadDecoder HeadDecoder;

// NULL when memory runs out.
HeadDecoder *head_decoder_create(const Head *head);
void head_decoder_free(HeadDecoder *decoder);

// Turns the outputs of an exit that has been computed into detections.
OfframpStatus head_decode(HeadDecoder *decoder, Runner *runner, const OfframpRun *run, const FrameView *view,
                          OfframpDetections *result);

#endif
