#include "proto/yaml_read.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/files.h"
#include "base/options.h"

#define NO_BREAK_SPACE "\xC2\xA0"

// Aliases can make a small file stand for a huge or endless one.
enum { MOST_DEPTH = 16, MOST_VALUES = 100000 };

typedef struct {
    yaml_document_t document;
    int values;
} Reader;

static OfframpStatus convert(Reader *reader, int index, int depth, json_t **json);

static OfframpStatus refuse(const yaml_node_t *node, const char *problem) {
    return FAIL(OFFRAMP_INVALID, "line %zu: %s", node->start_mark.line + 1, problem);
}

// One that indents a line, or follows a name's colon, would become a part of the text.
static OfframpStatus check_spaces(const yaml_node_t *node) {
    const char *text = (const char *)node->data.scalar.value;
    const bool is_misplaced = strstr(text, ":" NO_BREAK_SPACE) || strstr(text, NO_BREAK_SPACE) == text;
    return is_misplaced && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
               ? refuse(node, "YAML needs a plain space here")
               : OFFRAMP_OK;
}

static OfframpStatus convert_scalar(const yaml_node_t *node, json_t **json) {
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return refuse(node, "a value holds a NUL");
    TRY(check_spaces(node));
    const bool is_null = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                         (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    *json = is_null ? json_null() : json_string(text);
    return *json ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus fill_list(Reader *reader, const yaml_node_t *node, int depth, json_t *list) {
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        json_auto_t *value = NULL;
        TRY(convert(reader, *item, depth + 1, &value));
        if (json_array_append(list, value) != 0)
            return FAIL_NO_MEMORY();
    }
    return OFFRAMP_OK;
}

static OfframpStatus fill_object(Reader *reader, const yaml_node_t *node, int depth, json_t *object) {
    json_auto_t *merged = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
        if (key->type != YAML_SCALAR_NODE)
            return refuse(key, "a name must be plain text");
        TRY(check_spaces(key));
        const char *name = (const char *)key->data.scalar.value;
        if (json_object_get(object, name))
            return FAIL(OFFRAMP_INVALID, "line %zu: %.64s is given twice", key->start_mark.line + 1, name);
        json_auto_t *value = NULL;
        TRY(convert(reader, pair->value, depth + 1, &value));
        if (strcmp(name, "<<") == 0 && json_object_update(merged, value) != 0)
            return refuse(key, "<< takes one mapping");
        if (strcmp(name, "<<") != 0 && json_object_set(object, name, value) != 0)
            return FAIL_NO_MEMORY();
    }
    return json_object_update_missing(object, merged) == 0 ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

// The caller drops `json` after a failure too.
static OfframpStatus convert(Reader *reader, int index, int depth, json_t **json) {
    const yaml_node_t *node = yaml_document_get_node(&reader->document, index);
    if (depth > MOST_DEPTH || ++reader->values > MOST_VALUES)
        return refuse(node, "the file is nested too deeply, or has too many values");
    if (node->type == YAML_SCALAR_NODE)
        return convert_scalar(node, json);
    const bool is_list = node->type == YAML_SEQUENCE_NODE;
    *json = is_list ? json_array() : json_object();
    return *json ? (is_list ? fill_list : fill_object)(reader, node, depth, *json) : FAIL_NO_MEMORY();
}

static OfframpStatus explain(const yaml_parser_t *parser) {
    if (parser->error == YAML_MEMORY_ERROR)
        return FAIL_NO_MEMORY();
    if (parser->error == YAML_READER_ERROR)
        return FAIL(OFFRAMP_INVALID, "byte %zu: %s; save the file as UTF-8", parser->problem_offset,
                    parser->problem);
    const bool at_tab = parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t';
    return FAIL(OFFRAMP_INVALID, "line %zu, column %zu: %s", parser->problem_mark.line + 1,
                parser->problem_mark.column + 1,
                at_tab ? "YAML is indented with spaces, and this is a tab" : parser->problem);
}

// It leaves `json` alone if the next document is empty or missing.
static OfframpStatus read_document(yaml_parser_t *parser, json_t **json) {
    Reader reader = {0};
    if (!yaml_parser_load(parser, &reader.document))
        return explain(parser);
    const OfframpStatus status =
        yaml_document_get_root_node(&reader.document) ? convert(&reader, 1, 0, json) : OFFRAMP_OK;
    yaml_document_delete(&reader.document);
    return status;
}

OfframpStatus yaml_to_json(const char *text, size_t size, json_t **json) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return FAIL_NO_MEMORY();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    json_auto_t *first = json_null(), *second = json_null();
    OfframpStatus status = read_document(&parser, &first);
    if (status == OFFRAMP_OK)
        status = read_document(&parser, &second);
    yaml_parser_delete(&parser);
    if (status == OFFRAMP_INVALID && memmem(text, size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return FAIL(status, "%s; the file has no-break spaces, as text from a web page does",
                    offramp_error());
    TRY(status);
    if (!json_is_null(second))
        return FAIL(OFFRAMP_INVALID, "there is a second document, after a line of ---");
    *json = json_incref(first);
    return OFFRAMP_OK;
}

OfframpStatus yaml_file_to_json(Region *region, const char *path, int most_mebibytes, json_t **json) {
    char *text;
    size_t size;
    TRY(read_file(region, path, (size_t)most_mebibytes << 20, &text, &size));
    return yaml_to_json(text, size, json);
}

static void give_types(const ProtobufCMessageDescriptor *type, json_t *object);

// A new reference. What does not fit the field is left for message_from_json to refuse.
static json_t *typed_value(const ProtobufCFieldDescriptor *field, json_t *value) {
    const char *text = json_string_value(value);
    bool flag;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        give_types(field->descriptor, value);
    if (!text || field->type == PROTOBUF_C_TYPE_STRING)
        return json_incref(value);
    if (field->type == PROTOBUF_C_TYPE_BOOL && flag_from_text(text, &flag))
        return json_boolean(flag);
    char *end;
    const double number = strtod(text, &end);
    json_t *real = end != text && !*end ? json_real(number) : NULL;
    return real ? real : json_incref(value);
}

static void give_types(const ProtobufCMessageDescriptor *type, json_t *object) {
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        json_t *value = json_object_get(object, field->name);
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_set_new(value, i, typed_value(field, json_array_get(value, i)));
        if (value && !json_is_array(value))
            json_object_set_new(object, field->name, typed_value(field, value));
    }
}

OfframpStatus message_from_yaml(ProtobufCMessage *message, json_t *yaml, Region *region) {
    if (json_is_null(yaml)) {
        json_auto_t *empty = json_object();
        return empty ? message_from_json(message, empty, region) : FAIL_NO_MEMORY();
    }
    if (!json_is_object(yaml))
        return FAIL(OFFRAMP_INVALID, "expected lines of the form name: value");
    give_types(message->descriptor, yaml);
    return message_from_json(message, yaml, region);
}
