// YOLO: a text file for each image, beside it or under labels/, with the class names in a .yaml or a list.
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "profiler/dataset_reader.h"
#include "profiler/labels.h"
#include "profiler/yolo_description.h"

enum { LEVELS_ABOVE = 2 }; // The names lie two levels above images/val.

// Boxes may overhang the image a little. Far more than that is pixels.
static const float LARGEST_COORDINATE = 2;

static OfframpStatus describe_by(const Reader *reader, const char *path, YoloDescription *description) {
    *description = (YoloDescription){0};
    if (path_is_yaml(path))
        return yolo_description_read(reader->region, path, reader->use, description);
    if (strcasecmp(path_name(path), "classes.txt") == 0 || path_has_extension(path, ".names"))
        return labels_read(reader->region, path, &description->names);
    return OFFRAMP_OK;
}

static OfframpStatus find_description(const Reader *reader, YoloDescription *description) {
    static const char *const usual[] = {"data.yaml", "dataset.yaml", "classes.txt"};
    if (reader->file)
        return describe_by(reader, reader->file, description);
    for (int i = 0; i < reader->files.count && !description->names.count; i++)
        TRY(describe_by(reader, reader->files.items[i], description));
    for (int i = 0; i < LEVELS_ABOVE * COUNT_OF(usual) && !description->names.count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s%s", reader->root, i < COUNT_OF(usual) ? "../" : "../../",
                 usual[i % COUNT_OF(usual)]);
        if (path_exists(path))
            TRY(describe_by(reader, path, description));
        description->sources.count = 0; // The user named a split's own folder.
    }
    return OFFRAMP_OK;
}

// A source is a folder, or a list of images that are named from the list's own folder.
static OfframpStatus add_source(Region *region, const char *source, Strings *images) {
    if (path_is_folder(source))
        return list_images(region, source, images);
    const int first = images->count;
    const char *folder = path_parent(region, source);
    TRY(read_lines(region, source, images));
    for (int i = first; i < images->count; i++)
        if (!folder || !(images->items[i] = path_join(region, folder, images->items[i])))
            return FAIL_NO_MEMORY();
    return OFFRAMP_OK;
}

static OfframpStatus select_images(Reader *reader, const YoloDescription *description, Strings *images) {
    if (description->sources.count == 0)
        return reader_select(reader, path_is_image, images);
    reader_name_split(reader, description->split, (int)strlen(description->split));
    for (int i = 0; i < description->sources.count; i++)
        TRY(add_source(reader->region, description->sources.items[i], images));
    return OFFRAMP_OK;
}

// False if the image has none, which is how YOLO marks one with no objects.
static bool find_label_file(const char *image, char path[PATH_MAX]) {
    const int stem_end = (int)(path_name(image) - image) + path_stem_length(image);
    const char *folder = NULL;
    for (const char *next = image; (next = strstr(next, "/images/")); next++)
        folder = next;
    for (int i = folder ? 0 : 2; i < 4; i++) {
        snprintf(path, PATH_MAX, "%.*s%s", stem_end, image, i % 2 ? ".TXT" : ".txt");
        if (i < 2)
            memcpy(path + (folder - image), "/labels/", sizeof "/labels/" - 1);
        if (path_exists(path))
            return true;
    }
    return false;
}

// A line is a class and then a centre and a size, or else the points of an outline.
static bool parse_line(const char *line, float *class_number, OfframpDetection *box) {
    char *end;
    *class_number = strtof(line, &end);
    float first[4], low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    int count = 0;
    for (; end > line && *end; count++) {
        const float value = strtof(line = end, &end);
        if (!(fabsf(value) <= LARGEST_COORDINATE))
            return false;
        if (count < 4)
            first[count] = value;
        low[count % 2] = fminf(low[count % 2], value);
        high[count % 2] = fmaxf(high[count % 2], value);
    }
    if (*end || count < 4 || count % 2)
        return false;
    for (int axis = 0; count == 4 && axis < 2; axis++) {
        low[axis] = first[axis] - first[axis + 2] / 2;
        high[axis] = first[axis] + first[axis + 2] / 2;
    }
    *box = (OfframpDetection){.x_min = low[0], .y_min = low[1], .x_max = high[0], .y_max = high[1]};
    return true;
}

static OfframpStatus read_objects(Reader *reader, Region *scratch, const char *path, const Strings *names,
                                  Sample *sample) {
    Strings lines = {0};
    TRY(read_lines(scratch, path, &lines));
    for (int i = 0; i < lines.count; i++) {
        float number;
        Truth truth = {0};
        if (!parse_line(lines.items[i], &number, &truth.object))
            return FAIL(OFFRAMP_INVALID,
                        "%s: \"%.80s\" is not a class number and then x, y, width and height from 0 to 1",
                        path, lines.items[i]);
        if (!(number >= 0 && number < (float)names->count) || number != floorf(number))
            return FAIL(OFFRAMP_INVALID, "%s has class %g, but the classes run from 0 to %d", path, number,
                        names->count - 1);
        TRY(reader_class(reader, names->items[(int)number], &truth.object.class_id));
        TRY(reader_add_truth(reader, sample, truth));
    }
    return OFFRAMP_OK;
}

static bool any_is_labelled(const Strings *files) {
    char path[PATH_MAX];
    for (int i = 0; i < files->count; i++)
        if (path_is_image(files->items[i]) && find_label_file(files->items[i], path))
            return true;
    return false;
}

OfframpStatus read_yolo(Reader *reader) {
    if (reader->file ? !path_is_yaml(reader->file) : !any_is_labelled(&reader->files))
        return OFFRAMP_OK;
    YoloDescription description = {0};
    Strings images = {0};
    TRY(find_description(reader, &description));
    TRY(select_images(reader, &description, &images));
    reader->dataset->relative = true;
    reader->dataset->unnamed = description.names.count == 0;
    const Strings own_names = {(const char **)reader->model->labels, .count = reader->model->label_count};
    const Strings names = reader->dataset->unnamed ? own_names : description.names;
    char path[PATH_MAX];
    for (int i = 0; i < images.count; i++) {
        Sample *sample;
        TRY(reader_add_sample(reader, images.items[i], &sample));
        if (!find_label_file(images.items[i], path))
            continue;
        Region scratch = {0};
        const OfframpStatus status = read_objects(reader, &scratch, path, &names, sample);
        region_free(&scratch);
        TRY(status);
    }
    return OFFRAMP_OK;
}
