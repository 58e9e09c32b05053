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
    // A .yaml comes before a bare list, since it also has the splits.
    for (int wants_yaml = 1; wants_yaml >= 0; wants_yaml--)
        for (int i = 0; i < reader->files.count && !description->names.count; i++)
            if (path_is_yaml(reader->files.items[i]) == wants_yaml)
                TRY(describe_by(reader, reader->files.items[i], description));
    for (int i = 0; i < LEVELS_ABOVE * COUNT_OF(usual) && !description->names.count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s%s", reader->root, i < COUNT_OF(usual) ? "../" : "../../",
                 usual[i % COUNT_OF(usual)]);
        if (path_exists(path))
            TRY(describe_by(reader, path, description));
        // The user named a split's own folder.
        description->sources.count = 0;
        description->lost_source = NULL;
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
        TRY(folder ? path_locate(region, folder, images->items[i], &images->items[i]) : FAIL_NO_MEMORY());
    return OFFRAMP_OK;
}

static OfframpStatus select_images(Reader *reader, const YoloDescription *description, Strings *images) {
    reader->dataset->lost_source = description->lost_source;
    if (description->sources.count == 0)
        return reader_select(reader, path_is_image, images);
    reader_name_split(reader, description->split, (int)strlen(description->split));
    for (int i = 0; i < description->sources.count; i++)
        TRY(add_source(reader->region, description->sources.items[i], images));
    return OFFRAMP_OK;
}

// Completes a path that has all but its extension.
static bool find_text_file(char path[PATH_MAX], int length) {
    for (int i = 0; i < 2 && length < PATH_MAX; i++) {
        snprintf(path + length, PATH_MAX - length, i ? ".TXT" : ".txt");
        if (path_exists(path))
            return true;
    }
    return false;
}

// False if the image has none, which is how YOLO marks one with no objects.
static bool find_label_file(const char *image, char path[PATH_MAX]) {
    static const char *const label_folders[] = {"labels", "Labels", "LABELS", "annotations", "Annotations"};
    const char *stem_end = path_name(image) + path_stem_length(image), *folder = NULL;
    for (const char *slash = image; (slash = strchr(slash, '/')); slash++)
        if (strncasecmp(slash, "/images/", 8) == 0 || strncasecmp(slash, "/JPEGImages/", 12) == 0)
            folder = slash + 1;
    for (int i = 0; folder && i < COUNT_OF(label_folders); i++) {
        const char *rest = strchr(folder, '/');
        if (find_text_file(path, snprintf(path, PATH_MAX, "%.*s%s%.*s", (int)(folder - image), image,
                                          label_folders[i], (int)(stem_end - rest), rest)))
            return true;
    }
    return find_text_file(path, snprintf(path, PATH_MAX, "%.*s", (int)(stem_end - image), image));
}

// A line is a class and then a centre and a size, which keypoints may follow, or else the points of an
// outline.
static bool parse_line(const char *line, bool has_keypoints, float *class_number, OfframpDetection *box) {
    char *end;
    *class_number = strtof(line, &end);
    float first[4], low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    int count = 0;
    for (; end > line && *end && !(has_keypoints && count == 4); count++) {
        const float value = strtof(line = end, &end);
        if (!(fabsf(value) <= LARGEST_COORDINATE))
            return false;
        if (count < 4)
            first[count] = value;
        low[count % 2] = fminf(low[count % 2], value);
        high[count % 2] = fmaxf(high[count % 2], value);
    }
    if (end == line || (*end && !has_keypoints) || count < 4 || count % 2)
        return false;
    for (int axis = 0; count == 4 && axis < 2; axis++) {
        low[axis] = first[axis] - first[axis + 2] / 2;
        high[axis] = first[axis] + first[axis + 2] / 2;
    }
    *box = (OfframpDetection){.x_min = low[0], .y_min = low[1], .x_max = high[0], .y_max = high[1]};
    return true;
}

static OfframpStatus read_objects(Reader *reader, Region *scratch, const char *path,
                                  const YoloDescription *description, Sample *sample) {
    const Strings *names = &description->names;
    Strings lines = {0};
    TRY(read_lines(scratch, path, &lines));
    for (int i = 0; i < lines.count; i++) {
        float number;
        Truth truth = {0};
        if (!parse_line(lines.items[i], description->has_keypoints, &number, &truth.object))
            return FAIL(OFFRAMP_INVALID,
                        "%s: \"%.80s\" is not a class number and then x, y, width and height from 0 to 1",
                        path, lines.items[i]);
        if (names->count == 0)
            return FAIL(OFFRAMP_INVALID, "no data.yaml or classes.txt names the classes of %s; give --labels",
                        path);
        if (!(number >= 0 && number < (float)names->count) || number != floorf(number))
            return FAIL(OFFRAMP_INVALID, "%s has class %g, but the classes run from 0 to %d", path, number,
                        names->count - 1);
        if (!*names->items[(int)number])
            return FAIL(OFFRAMP_INVALID, "%s has class %g, which has no name", path, number);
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
    if (reader->dataset->unnamed)
        description.names =
            (Strings){(const char **)reader->model->labels, .count = reader->model->label_count};
    char path[PATH_MAX];
    for (int i = 0; i < images.count; i++) {
        Sample *sample;
        TRY(reader_add_sample(reader, images.items[i], &sample));
        if (!find_label_file(images.items[i], path))
            continue;
        Region scratch = {0};
        const OfframpStatus status = read_objects(reader, &scratch, path, &description, sample);
        region_free(&scratch);
        TRY(status);
    }
    return OFFRAMP_OK;
}
