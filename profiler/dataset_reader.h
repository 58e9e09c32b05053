// What the readers of each data set format share.
#ifndef OFFRAMP_PROFILER_DATASET_READER_H
#define OFFRAMP_PROFILER_DATASET_READER_H

#include <jansson.h>

#include "profiler/dataset.h"

enum { NO_CLASS = -1 };

typedef enum { FILE_IMAGE, FILE_XML, FILE_KIND_COUNT } FileKind;

typedef struct {
    Dataset *dataset;
    Region *region; // The data set's.
    const OfframpModelInfo *model;
    DatasetUse use;
    const char *root; // An absolute path.
    const char *file; // The list, annotations or description that the user named, or NULL.
    Strings files;    // Everything under the root.
    json_t *classes;  // The model's class for each label met so far.
    // Which of the files have each stem. NULL until it is needed.
    json_t *by_stem[FILE_KIND_COUNT];
} Reader;

// Each leaves the data set empty if the files are not in its format.
OfframpStatus read_voc(Reader *reader);
OfframpStatus read_coco(Reader *reader);
OfframpStatus read_yolo(Reader *reader);

OfframpStatus reader_add_sample(Reader *reader, const char *path, Sample **sample);

// The model's class for one of the data set's labels, or NO_CLASS.
OfframpStatus reader_class(Reader *reader, const char *label, int *class_id);

// Leaves out a truth of NO_CLASS.
OfframpStatus reader_add_truth(Reader *reader, Sample *sample, Truth truth);

// The files that `wanted` accepts. If their folders or names tell of splits, only those of the one that suits
// the use, which is then added to the data set's name.
OfframpStatus reader_select(Reader *reader, bool (*wanted)(const char *path), Strings *selected);

// Adds the split to the data set's name.
void reader_name_split(Reader *reader, const char *split, int length);

// The file that is called `written` in the file at `near`. Only the stem must match, which is the first
// `stem_length` bytes of its last part. Of several, it is the one that agrees best with both paths.
OfframpStatus reader_find(Reader *reader, FileKind kind, const char *written, int stem_length,
                          const char *near, const char **path);

#endif
