// YOLO: a text file for each image, beside it or under labels/, with the class names in a .yaml or a list.
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/numbers.h"
#include "profiler/dataset_reader.h"
#include "profiler/labels.h"

enum { MAX_CLASSES = 65536, LEVELS_ABOVE = 2 }; // The names lie two levels above images/val.

// Boxes may overhang the image a little. Far more than that is pixels.
static const float LARGEST_COORDINATE = 2;

static const char *scalar(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static OfframpStatus set_name(Region *region, Strings *names, long index, const char *name) {
    if (!name || index < 0 || index >= MAX_CLASSES)
        return FAIL(OFFRAMP_INVALID, "`names` must be a list, or map class numbers to names");
    while (names->count <= index)
        TRY(strings_add(region, names, ""));
    names->items[index] = region_string(region, name);
    return names->items[index] ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus names_in_node(Region *region, yaml_document_t *yaml, const yaml_node_t *node,
                                   Strings *names) {
    if (node->type == YAML_SEQUENCE_NODE) {
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            TRY(set_name(region, names, names->count, scalar(yaml_document_get_node(yaml, *item))));
        return OFFRAMP_OK;
    }
    if (node->type != YAML_MAPPING_NODE)
        return set_name(region, names, 0, NULL);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const char *key = scalar(yaml_document_get_node(yaml, pair->key));
        const bool numeric = key && *key && !key[strspn(key, "0123456789")];
        TRY(set_name(region, names, numeric ? strtol(key, NULL, 10) : -1,
                     scalar(yaml_document_get_node(yaml, pair->value))));
    }
    return OFFRAMP_OK;
}

static OfframpStatus names_in_document(Region *region, yaml_document_t *yaml, Strings *names) {
    const yaml_node_t *root = yaml_document_get_root_node(yaml);
    if (!root || root->type != YAML_MAPPING_NODE)
        return OFFRAMP_OK;
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top;
         pair++) {
        const char *key = scalar(yaml_document_get_node(yaml, pair->key));
        if (key && strcmp(key, "names") == 0)
            return names_in_node(region, yaml, yaml_document_get_node(yaml, pair->value), names);
    }
    return OFFRAMP_OK;
}

static OfframpStatus names_in_yaml(Region *region, const char *path, Strings *names) {
    char *text;
    TRY(read_text(region, path, &text));
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return FAIL_NO_MEMORY();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    yaml_document_t yaml;
    OfframpStatus status;
    if (yaml_parser_load(&parser, &yaml)) {
        status = names_in_document(region, &yaml, names);
        yaml_document_delete(&yaml);
    } else {
        status = FAIL(OFFRAMP_INVALID, "line %zu: %s", parser.problem_mark.line + 1,
                      parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    return in_file(path, status);
}

static OfframpStatus names_in_file(Region *region, const char *path, Strings *names) {
    if (path_is_yaml(path))
        return names_in_yaml(region, path, names);
    if (strcasecmp(path_name(path), "classes.txt") == 0 || path_has_extension(path, ".names"))
        return labels_read(region, path, names);
    return OFFRAMP_OK;
}

// With no names anywhere, the numbers are the model's own.
static OfframpStatus find_names(Reader *reader, Strings *names) {
    static const char *const usual[] = {"data.yaml", "dataset.yaml", "classes.txt"};
    if (reader->file)
        TRY(names_in_file(reader->region, reader->file, names));
    for (int i = 0; i < reader->files.count && !names->count; i++)
        TRY(names_in_file(reader->region, reader->files.items[i], names));
    for (int i = 0; i < LEVELS_ABOVE * COUNT_OF(usual) && !names->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s%s", reader->root, i < COUNT_OF(usual) ? "../" : "../../",
                 usual[i % COUNT_OF(usual)]);
        if (path_exists(path))
            TRY(names_in_file(reader->region, path, names));
    }
    if (!names->count)
        *names = (Strings){(const char **)reader->model->labels, .count = reader->model->label_count};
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

OfframpStatus read_yolo(Reader *reader) {
    Strings images = {0}, names = {0};
    TRY(reader_select(reader, path_is_image, &images));
    char path[PATH_MAX];
    bool labelled = false;
    for (int i = 0; i < images.count && !labelled; i++)
        labelled = find_label_file(images.items[i], path);
    if (!labelled)
        return OFFRAMP_OK;
    reader->dataset->relative = true;
    TRY(find_names(reader, &names));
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
