// PASCAL VOC: an XML file for each image, and lists of them under ImageSets/Main.
#include <expat.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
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
        annotation->truth.ignored = strtod(text, NULL) != 0 || strcasecmp(text, "true") == 0;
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
    // An editor or a template may leave a blank line before the declaration, which XML forbids.
    const size_t blank = strspn(xml, " \t\r\n"), skipped = strncmp(xml + blank, "<?xml", 5) == 0 ? blank : 0;
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return FAIL_NO_MEMORY();
    Annotation annotation = {.reader = reader, .sample = sample};
    XML_SetUserData(parser, &annotation);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    if (XML_Parse(parser, xml + skipped, (int)(size - skipped), true) != XML_STATUS_OK)
        annotation.status = FAIL(OFFRAMP_INVALID, "line %lu: %s", XML_GetCurrentLineNumber(parser),
                                 XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    return annotation.status;
}

// `seen` has the annotation of each image so far.
static OfframpStatus read_annotation(Reader *reader, const char *path, json_t *seen) {
    const char *image, *name = path_name(path);
    // Some tools keep the image's extension, as in photo.jpg.xml.
    char written[NAME_MAX + 1];
    snprintf(written, sizeof written, "%.*s", path_stem_length(name), name);
    const int stem_length = path_is_image(written) ? path_stem_length(written) : (int)strlen(written);
    if (reader_find(reader, FILE_IMAGE, written, (int)strlen(written), path, &image) != OFFRAMP_OK)
        TRY(in_file(path, reader_find(reader, FILE_IMAGE, written, stem_length, path, &image)));
    const char *earlier = json_string_value(json_object_get(seen, image));
    if (earlier)
        return strcmp(earlier, path) == 0
                   ? OFFRAMP_OK
                   : FAIL(OFFRAMP_INVALID, "both %s and %s annotate %s; remove one", earlier, path, image);
    if (json_object_set_new_nocheck(seen, image, json_string_nocheck(path)) != 0)
        return FAIL_NO_MEMORY();
    Sample *sample;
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

static OfframpStatus find_list(const Reader *reader, const char **list) {
    static const char *const names[][4] = {
        [DATASET_TO_FIT] = {"trainval.txt", "train.txt", "val.txt", "test.txt"},
        [DATASET_TO_TEST] = {"test.txt", "val.txt", "trainval.txt", "train.txt"}};
    *list = NULL;
    for (int choice = 0; choice < COUNT_OF(names[0]) && !*list; choice++)
        for (int i = 0; i < reader->files.count; i++) {
            const char *path = reader->files.items[i], *name = strcasestr(path, "/ImageSets/Main/");
            if (!name || strcasecmp(name + strlen("/ImageSets/Main/"), names[reader->use][choice]) != 0)
                continue;
            if (*list)
                return FAIL(OFFRAMP_INVALID, "there are two lists, %s and %s; name one", *list, path);
            *list = path;
        }
    return OFFRAMP_OK;
}

static OfframpStatus read_listed(Reader *reader, const char *list, Strings *annotations) {
    reader_name_split(reader, path_name(list), path_stem_length(list));
    TRY(read_lines(reader->region, list, annotations));
    for (const char **item = annotations->items; item < annotations->items + annotations->count; item++) {
        const char *name = path_with_slashes(reader->region, *item);
        if (!name)
            return FAIL_NO_MEMORY();
        const int length = (int)strlen(path_name(name));
        const int stem_length = path_is_image(name) || path_is_xml(name) ? path_stem_length(name) : length;
        if (reader_find(reader, FILE_XML, name, length, list, item) != OFFRAMP_OK)
            TRY(in_file(list, reader_find(reader, FILE_XML, name, stem_length, list, item)));
    }
    return annotations->count ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "%s lists no images", list);
}

OfframpStatus read_voc(Reader *reader) {
    const char *list = reader->file;
    if (list && !path_has_extension(list, ".txt"))
        return OFFRAMP_OK;
    if (!list)
        TRY(find_list(reader, &list));
    Strings annotations = {0};
    TRY(list ? read_listed(reader, list, &annotations) : reader_select(reader, path_is_xml, &annotations));
    json_auto_t *seen = json_object();
    for (int i = 0; i < annotations.count; i++)
        TRY(read_annotation(reader, annotations.items[i], seen));
    return OFFRAMP_OK;
}
