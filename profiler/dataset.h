// Images and what is truly in them, from a VOC, COCO or YOLO data set, class folders, a plain folder or
// videos.
#ifndef OFFRAMP_PROFILER_DATASET_H
#define OFFRAMP_PROFILER_DATASET_H

#include "engine/offramp.h"
#include "profiler/files.h"

typedef struct {
    // Its class is the model's. Its score is 1 for a label, and less where a path's answer stands in for one.
    OfframpDetection object;
    bool ignored; // Finding it is neither right nor wrong: VOC's "difficult".
    bool crowd;   // COCO's: an ignored region that any number of detections may lie in.
} Truth;

typedef struct {
    const char *path;
    int frame_number; // In a video, from 1. For an image file it is 0.
    Truth *truths;
    int truth_count, truth_capacity;
    int width, height; // As the annotation states them, or 0.
} Sample;

// Which split to take from a data set that has several.
typedef enum { DATASET_TO_FIT, DATASET_TO_TEST } DatasetUse;

// The names that splits have, from the best for this use. NULL ends the list.
const char *const *dataset_splits(DatasetUse use);

// A zeroed Dataset may be freed.
typedef struct {
    Region region;
    char name[96]; // Such as "VOC2007 test".
    Sample *samples;
    int count, capacity;
    bool labelled;
    bool relative;           // Boxes run from 0 to 1, and not in pixels.
    bool unnamed;            // It names no classes, so its numbers were taken for the model's own.
    bool *covers;            // For each of the model's classes, whether the data set labels it.
    Strings foreign;         // Its labels that the model lacks. Their objects are left out.
    const char *lost_source; // What its description names for the split, if that is not on this machine.
} Dataset;

enum { VIDEO_FRAMES = 500 };

typedef struct {
    // A folder, a video, a VOC list (.txt), COCO annotations (.json) or a YOLO description (.yaml).
    const char *path;
    DatasetUse use;
    int limit;       // Keep only this many images, evenly spread. 0 for all, or VIDEO_FRAMES of videos.
    bool unlabelled; // Take the images and ignore any labels.
} DatasetRequest;

OfframpStatus dataset_open(const DatasetRequest *request, const OfframpModelInfo *model, Dataset *dataset);
void dataset_free(Dataset *dataset);

// The index of the `i`th of `wanted` samples that are spread evenly over `count`.
static inline int spread_index(int i, int wanted, int count) {
    return (int)((int64_t)i * count / wanted);
}

#endif
