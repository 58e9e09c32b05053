#include "profiler/dataset_reader.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "profiler/labels.h"
#include "proto/check.h"

OfframpStatus reader_add_sample(Reader *reader, const char *path, Sample **sample) {
    Dataset *dataset = reader->dataset;
    TRY(array_make_room(reader->region, &dataset->samples, dataset->count, &dataset->capacity,
                        sizeof(Sample)));
    *sample = &dataset->samples[dataset->count++];
    **sample = (Sample){.path = path};
    return OFFRAMP_OK;
}

OfframpStatus reader_class(Reader *reader, const char *label, int *class_id) {
    const json_t *known = json_object_get(reader->classes, label);
    if (known) {
        *class_id = (int)json_integer_value(known);
        return OFFRAMP_OK;
    }
    *class_id = labels_find(reader->model->labels, reader->model->label_count, label);
    if (json_object_set_new_nocheck(reader->classes, label, json_integer(*class_id)) != 0)
        return FAIL_NO_MEMORY();
    if (*class_id == NO_CLASS)
        return strings_add(reader->region, &reader->dataset->foreign, label);
    reader->dataset->covers[*class_id] = true;
    return OFFRAMP_OK;
}

OfframpStatus reader_add_truth(Reader *reader, Sample *sample, Truth truth) {
    if (truth.object.class_id == NO_CLASS)
        return OFFRAMP_OK;
    TRY(array_make_room(reader->region, &sample->truths, sample->truth_count, &sample->truth_capacity,
                        sizeof(Truth)));
    // Some tools write the corners in the order that they were dragged.
    const OfframpDetection box = truth.object;
    if (!isfinite((box.x_max - box.x_min) * (box.y_max - box.y_min)))
        return FAIL(OFFRAMP_INVALID, "a box's numbers are far too large");
    truth.object = (OfframpDetection){fminf(box.x_min, box.x_max),
                                      fminf(box.y_min, box.y_max),
                                      fmaxf(box.x_min, box.x_max),
                                      fmaxf(box.y_min, box.y_max),
                                      .score = 1,
                                      .class_id = box.class_id};
    sample->truths[sample->truth_count++] = truth;
    return OFFRAMP_OK;
}

void reader_name_split(Reader *reader, const char *split, int length) {
    char *name = reader->dataset->name, *end = name + strlen(name);
    snprintf(end, sizeof reader->dataset->name - strlen(name), " %.*s", length, split);
    if (!is_utf8(end))
        *end = '\0';
}

// A folder is of a split if it starts with the word, as "val2017" does and "valley" does not. Annotations may
// have it anywhere in their name, as "instances_val2017.json" does; an image of a train is of no split.
static bool in_split(const char *relative, const char *split) {
    const char *name = path_name(relative);
    for (const char *word = relative; (word = strcasestr(word, split)); word++) {
        const char before = word[-1], *after = word + strlen(split);
        if (word < name
                ? before == '/' && after[strspn(after, "0123456789_-")] == '/'
                : !path_is_image(name) && !isalpha((unsigned char)before) && !isalpha((unsigned char)*after))
            return true;
    }
    return false;
}

const char *const *dataset_splits(DatasetUse use) {
    // Outside VOC, a test split often has no labels, so validation comes before it.
    static const char *const splits[][8] = {
        [DATASET_TO_FIT] = {"train", "training", "val", "valid", "validation", "test", "testing", NULL},
        [DATASET_TO_TEST] = {"val", "valid", "validation", "test", "testing", "train", "training", NULL}};
    return splits[use];
}

OfframpStatus reader_select(Reader *reader, bool (*wanted)(const char *path), Strings *selected) {
    const size_t root_length = strlen(reader->root);
    for (const char *const *split = dataset_splits(reader->use);; split++) {
        for (int i = 0; i < reader->files.count; i++) {
            const char *path = reader->files.items[i];
            if (wanted(path) && (!*split || in_split(path + root_length, *split)))
                TRY(strings_add(reader->region, selected, path));
        }
        if (*split && selected->count > 0)
            reader_name_split(reader, *split, (int)strlen(*split));
        if (!*split || selected->count > 0)
            return OFFRAMP_OK;
    }
}
