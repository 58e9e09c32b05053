#include "profiler/yolo_description.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/numbers.h"

enum { MAX_CLASSES = 65536 };

typedef struct {
    Region *region;
    const char *folder; // That holds the file.
    yaml_document_t yaml;
} Document;

// NULL unless the node is a scalar with some text.
static const char *text_of(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE && node->data.scalar.length > 0
               ? (const char *)node->data.scalar.value
               : NULL;
}

static const yaml_node_t *node_at(Document *document, int index) {
    return yaml_document_get_node(&document->yaml, index);
}

static const yaml_node_t *find_key(Document *document, const char *wanted) {
    const yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
    if (!root || root->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top;
         pair++) {
        const char *key = text_of(node_at(document, pair->key));
        if (key && strcmp(key, wanted) == 0)
            return node_at(document, pair->value);
    }
    return NULL;
}

// The items of a list, or one scalar.
static OfframpStatus read_texts(Document *document, const yaml_node_t *node, Strings *texts) {
    if (text_of(node))
        return strings_add(document->region, texts, text_of(node));
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return OFFRAMP_OK;
    for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        const char *text = text_of(node_at(document, *item));
        TRY(strings_add(document->region, texts, text ? text : ""));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_names(Document *document, Strings *names) {
    const yaml_node_t *node = find_key(document, "names");
    if (!node || node->type != YAML_MAPPING_NODE)
        return read_texts(document, node, names);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const char *key = text_of(node_at(document, pair->key)),
                   *name = text_of(node_at(document, pair->value));
        const long number = key && !key[strspn(key, "0123456789")] ? strtol(key, NULL, 10) : MAX_CLASSES;
        if (!name || number >= MAX_CLASSES)
            return FAIL(OFFRAMP_INVALID, "`names` must be a list, or map class numbers to names");
        while (names->count <= number)
            TRY(strings_add(document->region, names, ""));
        if (!(names->items[number] = region_string(document->region, name)))
            return FAIL_NO_MEMORY();
    }
    return OFFRAMP_OK;
}

// `path` is often another machine's, and Roboflow writes "../train/images" for what lies beside the file.
static bool locate(Document *document, const char *source, char found[PATH_MAX]) {
    const char *base = text_of(find_key(document, "path"));
    const char *const ways[][2] = {{base ? base : ".", source},
                                   {".", source},
                                   {".", strncmp(source, "../", 3) == 0 ? source + 3 : source}};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        const char *folder = path_join(document->region, document->folder, ways[i][0]);
        const char *path = folder ? path_join(document->region, folder, ways[i][1]) : NULL;
        if (path && realpath(path, found))
            return true;
    }
    return false;
}

static OfframpStatus read_sources(Document *document, DatasetUse use, YoloDescription *description) {
    Strings written = {0};
    for (const char *const *split = dataset_splits(use); *split && !written.count; split++)
        TRY(read_texts(document, find_key(document, description->split = *split), &written));
    for (int i = 0; i < written.count; i++) {
        char found[PATH_MAX];
        if (!locate(document, written.items[i], found)) {
            description->sources.count = 0;
            break;
        }
        TRY(strings_add(document->region, &description->sources, found));
    }
    return OFFRAMP_OK;
}

static OfframpStatus parse(Document *document, yaml_parser_t *parser, DatasetUse use,
                           YoloDescription *description) {
    if (!yaml_parser_load(parser, &document->yaml))
        return FAIL(OFFRAMP_INVALID, "line %zu: %s", parser->problem_mark.line + 1,
                    parser->problem ? parser->problem : "out of memory");
    OfframpStatus status = read_names(document, &description->names);
    if (status == OFFRAMP_OK)
        status = read_sources(document, use, description);
    yaml_document_delete(&document->yaml);
    return status;
}

OfframpStatus yolo_description_read(Region *region, const char *path, DatasetUse use,
                                    YoloDescription *description) {
    *description = (YoloDescription){0};
    char *text;
    TRY(read_text(region, path, &text));
    Document document = {region, .folder = path_parent(region, path)};
    yaml_parser_t parser;
    if (!document.folder || !yaml_parser_initialize(&parser))
        return FAIL_NO_MEMORY();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    const OfframpStatus status = parse(&document, &parser, use, description);
    yaml_parser_delete(&parser);
    return in_file(path, status);
}
