// COCO: one JSON file of images, categories and annotations.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profiler/dataset_reader.h"

enum { KEY_BYTES = 128 };

// Ids are numbers in COCO's own files, and strings in some tools' exports.
static const char *id_key(const json_t *owner, const char *field, char key[KEY_BYTES]) {
    const json_t *id = json_object_get(owner, field);
    if (json_is_string(id))
        return json_string_value(id);
    snprintf(key, KEY_BYTES, "%.0f", json_number_value(id));
    return id ? key : "(none)";
}

static OfframpStatus remember(json_t *by_id, const json_t *owner, int value) {
    char buffer[KEY_BYTES];
    const char *key = id_key(owner, "id", buffer);
    if (json_object_get(by_id, key))
        return FAIL(OFFRAMP_INVALID, "the id %s is used twice", key);
    return json_object_set_new(by_id, key, json_integer(value)) == 0 ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus recall(const json_t *by_id, const json_t *annotation, const char *field, int *value) {
    char buffer[KEY_BYTES];
    const char *key = id_key(annotation, field, buffer);
    const json_t *found = json_object_get(by_id, key);
    *value = (int)json_integer_value(found);
    return found ? OFFRAMP_OK
                 : FAIL(OFFRAMP_INVALID, "an annotation has the %s %s, which is not listed", field, key);
}

// Some tools write numbers as text. 0 for anything else.
static int whole_number(const json_t *owner, const char *field) {
    const json_t *value = json_object_get(owner, field);
    const double number =
        json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return number > 0 && number < INT_MAX ? (int)number : 0;
}

static OfframpStatus read_image(Reader *reader, const char *path, const json_t *image, json_t *samples) {
    const char *name = json_string_value(json_object_get(image, "file_name")), *found;
    if (!name)
        return FAIL(OFFRAMP_INVALID, "an image has no file_name");
    if (!(name = path_with_slashes(reader->region, name)))
        return FAIL_NO_MEMORY();
    Sample *sample;
    TRY(reader_find(reader, FILE_IMAGE, name, path_stem_length(name), path, &found));
    TRY(reader_add_sample(reader, found, &sample));
    sample->width = whole_number(image, "width");
    sample->height = whole_number(image, "height");
    return remember(samples, image, reader->dataset->count - 1);
}

static OfframpStatus read_annotation(Reader *reader, json_t *annotation, const json_t *samples,
                                     const json_t *classes) {
    double x, y, width, height;
    if (json_unpack(annotation, "{s:[FFFF!]}", "bbox", &x, &y, &width, &height) != 0)
        return FAIL(OFFRAMP_INVALID, "an annotation has no bbox of four numbers");
    const bool crowd =
        json_is_true(json_object_get(annotation, "iscrowd")) || whole_number(annotation, "iscrowd");
    Truth truth = {
        {.x_min = (float)x, .y_min = (float)y, .x_max = (float)(x + width), .y_max = (float)(y + height)},
        .ignored = crowd,
        .crowd = crowd};
    int sample;
    TRY(recall(samples, annotation, "image_id", &sample));
    TRY(recall(classes, annotation, "category_id", &truth.object.class_id));
    return reader_add_truth(reader, &reader->dataset->samples[sample], truth);
}

// `samples` and `classes` map the file's ids to ours.
static OfframpStatus read_document(Reader *reader, const char *path, const json_t *document, json_t *samples,
                                   json_t *classes) {
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(document, "categories"), i, item) {
        const char *name = json_string_value(json_object_get(item, "name"));
        if (!name)
            return FAIL(OFFRAMP_INVALID, "a category has no name");
        int class_id;
        TRY(reader_class(reader, name, &class_id));
        TRY(remember(classes, item, class_id));
    }
    json_array_foreach(json_object_get(document, "images"), i, item) {
        TRY(read_image(reader, path, item, samples));
    }
    json_array_foreach(json_object_get(document, "annotations"), i, item) {
        TRY(read_annotation(reader, item, samples, classes));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_annotations(Reader *reader, const char *path) {
    Region scratch = {0};
    char *text;
    json_error_t error;
    OfframpStatus status = read_text(&scratch, path, &text);
    // Folders of frames hold other JSON too.
    const bool is_coco = status == OFFRAMP_OK && (reader->file || strstr(text, "\"annotations\""));
    json_t *document = is_coco ? json_loads(text, 0, &error) : NULL;
    region_free(&scratch);
    if (!is_coco)
        return status;
    if (!document)
        return FAIL(OFFRAMP_INVALID, "%s: line %d: %s", path, error.line, error.text);
    json_t *samples = json_object(), *classes = json_object();
    status = read_document(reader, path, document, samples, classes);
    json_decref(samples);
    json_decref(classes);
    json_decref(document);
    return in_file(path, status);
}

// COCO ships captions and keypoints beside the boxes.
static bool may_hold_boxes(const char *path) {
    const char *name = path_name(path);
    return path_has_extension(path, ".json") && !strstr(name, "captions") && !strstr(name, "keypoints");
}

OfframpStatus read_coco(Reader *reader) {
    if (reader->file && !path_has_extension(reader->file, ".json"))
        return OFFRAMP_OK;
    if (reader->file)
        return read_annotations(reader, reader->file);
    Strings files = {0};
    TRY(reader_select(reader, may_hold_boxes, &files));
    const char *first = NULL;
    for (int i = 0; i < files.count; i++) {
        const int before = reader->dataset->count;
        TRY(read_annotations(reader, files.items[i]));
        if (reader->dataset->count == before)
            continue;
        if (first)
            return FAIL(OFFRAMP_INVALID, "both %s and %s hold annotations; name one", first, files.items[i]);
        first = files.items[i];
    }
    return OFFRAMP_OK;
}
