// The .yaml file of a YOLO data set, as Ultralytics defines it.
#ifndef OFFRAMP_PROFILER_YOLO_DESCRIPTION_H
#define OFFRAMP_PROFILER_YOLO_DESCRIPTION_H

#include "profiler/dataset.h"

// Each part is empty if the file lacks it.
typedef struct {
    Strings names; // By class number.
    const char *split;
    // The folders and lists that hold the split's images. Empty too if one is not on this machine.
    Strings sources;
    const char *lost_source; // That one.
    bool has_keypoints;
} YoloDescription;

// Takes the split that suits the use.
OfframpStatus yolo_description_read(Region *region, const char *path, DatasetUse use,
                                    YoloDescription *description);

#endif
