// PASCAL VOC: an XML file for each image, and lists of them under ImageSets/Main.
#include <expat.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "profiler/dataset_reader.h"

enum { MAX_ANNOTATION_BYTES = 16 << 20, TEXT_BYTES = 256 };

typedef struct {
    Reader *reader;
    Sample *sample;
    OfframpStatus status;
    int depth; // 1 inside <annotation>.
    char text[TEXT_BYTES];
    int text_length;
    bool in_object, in_part, named;
    Truth truth;
    unsigned corners; // A bit for each that has been read.
} Annotation;

static void on_start(void *context, const char *element, const char **attributes) {
    (void)attributes;
    Annotation *annotation = context;
    annotation->text_length = 0;
    if (++annotation->depth == 2 && strcmp(element, "object") == 0) {
        annotation->in_object = true;
        annotation->named = false;
        annotation->truth = (Truth){0};
        annotation->corners = 0;
    }
    // A person's head, hands and feet have names and boxes of their own.
    if (annotation->depth == 3)
        annotation->in_part = strcmp(element, "part") == 0;
}

static void on_text(void *context, const char *text, int length) {
    Annotation *annotation = context;
    length = MIN(length, TEXT_BYTES - 1 - annotation->text_length);
    memcpy(annotation->text + annotation->text_length, text, length);
    annotation->text_length += length;
}

static OfframpStatus read_corner(Annotation *annotation, const char *element, const char *text) {
    static const char *const names[] = {"xmin", "ymin", "xmax", "ymax"};
    OfframpDetection *box = &annotation->truth.object;
    float *const corners[] = {&box->x_min, &box->y_min, &box->x_max, &box->y_max};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(element, names[i]) != 0)
            continue;
        char *end;
        // VOC numbers pixels from 1 and includes both ends, so a box starts an edge before its first pixel.
        *corners[i] = strtof(text, &end) - (i < 2 ? 1.0f : 0.0f);
        if (end == text || *end || !isfinite(*corners[i]))
            return FAIL(OFFRAMP_INVALID, "<%s> is \"%s\", which is not a number", element, text);
        annotation->corners |= 1u << i;
    }
    return OFFRAMP_OK;
}

static OfframpStatus end_element(Annotation *annotation, const char *element, const char *text) {
    const int depth = annotation->depth;
    if (!annotation->in_object) {
        if (depth == 3 && strcmp(element, "width") == 0)
            annotation->sample->width = (int)strtol(text, NULL, 10);
        if (depth == 3 && strcmp(element, "height") == 0)
            annotation->sample->height = (int)strtol(text, NULL, 10);
    } else if (depth == 2) {
        annotation->in_object = false;
        if (!annotation->named || annotation->corners != 0xF)
            return FAIL(OFFRAMP_INVALID, "an <object> lacks its <name> or a corner of its <bndbox>");
        return reader_add_truth(annotation->reader, annotation->sample, annotation->truth);
    } else if (depth == 3 && strcmp(element, "name") == 0) {
        annotation->named = true;
        return reader_class(annotation->reader, text, &annotation->truth.object.class_id);
    } else if (depth == 3 && strcmp(element, "difficult") == 0) {
        annotation->truth.ignored = strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0;
    } else if (depth == 4 && !annotation->in_part) {
        return read_corner(annotation, element, text);
    }
    return OFFRAMP_OK;
}

static void on_end(void *context, const char *element) {
    Annotation *annotation = context;
    annotation->text[annotation->text_length] = '\0';
    if (annotation->status == OFFRAMP_OK)
        annotation->status = end_element(annotation, element, trim(annotation->text));
    annotation->depth--;
}

static OfframpStatus parse(Reader *reader, Sample *sample, const char *xml, size_t size) {
    if (size > MAX_ANNOTATION_BYTES)
        return FAIL(OFFRAMP_TOO_LARGE, "it is larger than the limit of %d MiB", MAX_ANNOTATION_BYTES >> 20);
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return FAIL_NO_MEMORY();
    Annotation annotation = {.reader = reader, .sample = sample};
    XML_SetUserData(parser, &annotation);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    if (XML_Parse(parser, xml, (int)size, true) != XML_STATUS_OK)
        annotation.status = FAIL(OFFRAMP_INVALID, "line %lu: %s", XML_GetCurrentLineNumber(parser),
                                 XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    return annotation.status;
}

static OfframpStatus read_annotation(Reader *reader, const char *path) {
    const char *image;
    Sample *sample;
    TRY(in_file(path, reader_find_image(reader, path_name(path), path_stem_length(path), path, &image)));
    TRY(reader_add_sample(reader, image, &sample));
    Region scratch = {0};
    char *xml;
    size_t size;
    OfframpStatus status = read_file(&scratch, path, MAX_ANNOTATION_BYTES, &xml, &size);
    if (status == OFFRAMP_OK)
        status = parse(reader, sample, xml, size);
    region_free(&scratch);
    return in_file(path, status);
}

static bool is_xml(const char *path) {
    return path_has_extension(path, ".xml");
}

static OfframpStatus find_list(const Reader *reader, const char **list) {
    static const char *const names[][4] = {
        [DATASET_TO_FIT] = {"trainval.txt", "train.txt", "val.txt", "test.txt"},
        [DATASET_TO_TEST] = {"test.txt", "val.txt", "trainval.txt", "train.txt"}};
    *list = NULL;
    for (int choice = 0; choice < COUNT_OF(names[0]) && !*list; choice++)
        for (int i = 0; i < reader->files.count; i++) {
            const char *path = reader->files.items[i], *name = strstr(path, "/ImageSets/Main/");
            if (!name || strcasecmp(name + strlen("/ImageSets/Main/"), names[reader->use][choice]) != 0)
                continue;
            if (*list)
                return FAIL(OFFRAMP_INVALID, "there are two lists, %s and %s; name one", *list, path);
            *list = path;
        }
    return OFFRAMP_OK;
}

// `annotations` has the index among the files of each stem's XML.
static OfframpStatus read_listed(Reader *reader, const char *list, json_t *annotations) {
    const char *lists = strstr(list, "/ImageSets/"); // A devkit has several years side by side.
    for (int i = 0; i < reader->files.count; i++) {
        const char *path = reader->files.items[i];
        if (is_xml(path) && (!lists || strncmp(path, list, lists - list + 1) == 0) &&
            json_object_setn_new_nocheck(annotations, path_name(path), path_stem_length(path),
                                         json_integer(i)) != 0)
            return FAIL_NO_MEMORY();
    }
    Strings names = {0};
    TRY(read_lines(reader->region, list, &names));
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const json_t *index = path_is_image(name)
                                  ? json_object_getn(annotations, path_name(name), path_stem_length(name))
                                  : json_object_get(annotations, name);
        if (!index)
            return FAIL(OFFRAMP_NOT_FOUND, "%s lists \"%s\", which has no .xml annotation", list, name);
        TRY(read_annotation(reader, reader->files.items[json_integer_value(index)]));
    }
    return names.count ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "%s lists no images", list);
}

OfframpStatus read_voc(Reader *reader) {
    const char *list = reader->file;
    if (list && !path_has_extension(list, ".txt"))
        return OFFRAMP_OK;
    if (!list)
        TRY(find_list(reader, &list));
    if (list) {
        reader_name_split(reader, path_name(list), path_stem_length(list));
        json_t *annotations = json_object();
        const OfframpStatus status = read_listed(reader, list, annotations);
        json_decref(annotations);
        return status;
    }
    Strings annotations = {0};
    TRY(reader_select(reader, is_xml, &annotations));
    for (int i = 0; i < annotations.count; i++)
        TRY(read_annotation(reader, annotations.items[i]));
    return OFFRAMP_OK;
}
