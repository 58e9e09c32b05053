#include "proto/schema.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "proto/standard/descriptor.pb-c.h"

__asm__(".pushsection .rodata\n"
        "schema_start: .incbin \"" SCHEMA_FILE "\"\n"
        "schema_end:\n"
        ".popsection");

__attribute__((visibility("hidden"))) extern const uint8_t schema_start[], schema_end[];

enum { NAME_BYTES = 256, MOST_STEPS = 16 };
// The numbers that descriptor.proto gives to the lists of a File and of a Type. A Service's methods are at 2.
enum { FILE_MESSAGES = 4, FILE_ENUMS = 5, FILE_SERVICES = 6, MEMBERS = 2, TYPE_MESSAGES = 3, TYPE_ENUMS = 4 };

// These are made on first use, and then only read.
static Schema__FileSet *set;
static json_t *file_numbers, *comments;

typedef struct {
    const Schema__File *file;
    size_t file_number;
    char name[NAME_BYTES];
    int32_t path[MOST_STEPS];
    size_t steps;
} Symbol;

// Each line of a comment begins with a space and ends with a newline.
static json_t *as_one_line(char *comment) {
    char *end = comment;
    for (const char *c = comment + strspn(comment, " "); *c; c++)
        if (*c != '\n')
            *end++ = *c;
    *end = '\0';
    return json_string(comment);
}

static Symbol add_symbol(const Symbol *parent, int list, size_t index, const char *name) {
    Symbol symbol = *parent;
    const size_t length = strlen(symbol.name);
    snprintf(symbol.name + length, NAME_BYTES - length, ".%s", name);
    symbol.path[symbol.steps++] = list;
    symbol.path[symbol.steps++] = (int32_t)index;
    json_object_set_new(file_numbers, symbol.name, json_integer((json_int_t)symbol.file_number));
    for (size_t i = 0; i < symbol.file->source->n_locations; i++) {
        const Schema__Location *at = symbol.file->source->locations[i];
        if (at->comment && at->n_path == symbol.steps &&
            memcmp(at->path, symbol.path, symbol.steps * sizeof *at->path) == 0)
            json_object_set_new(comments, symbol.name, as_one_line(at->comment));
    }
    return symbol;
}

static void add_members(const Symbol *parent, int list, Schema__Member *const *members, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_symbol(parent, list, i, members[i]->name);
}

static void add_types(const Symbol *parent, int list, Schema__Type *const *types, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Symbol symbol = add_symbol(parent, list, i, types[i]->name);
        add_members(&symbol, MEMBERS, types[i]->fields, types[i]->n_fields);
        add_members(&symbol, TYPE_ENUMS, types[i]->enums, types[i]->n_enums);
        add_types(&symbol, TYPE_MESSAGES, types[i]->messages, types[i]->n_messages);
    }
}

static void add_file(const Schema__File *file, size_t number) {
    Symbol package = {.file = file, .file_number = number};
    snprintf(package.name, NAME_BYTES, "%s", file->package);
    json_object_set_new(file_numbers, file->name, json_integer((json_int_t)number));
    add_types(&package, FILE_MESSAGES, file->messages, file->n_messages);
    add_members(&package, FILE_ENUMS, file->enums, file->n_enums);
    for (size_t i = 0; i < file->n_services; i++) {
        const Symbol service = add_symbol(&package, FILE_SERVICES, i, file->services[i]->name);
        add_members(&service, MEMBERS, file->services[i]->methods, file->services[i]->n_methods);
    }
}

static void read_schema(void) {
    file_numbers = json_object();
    comments = json_object();
    set = schema__file_set__unpack(NULL, (size_t)(schema_end - schema_start), schema_start);
    for (size_t i = 0; set && i < set->n_files; i++) {
        Schema__File *file = schema__file__unpack(NULL, set->files[i].len, set->files[i].data);
        if (file)
            add_file(file, i);
        schema__file__free_unpacked(file, NULL);
    }
}

static const json_t *look_up(json_t *const *table, const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_schema);
    return json_object_get(*table, name);
}

const ProtobufCBinaryData *schema_file(const char *name) {
    const json_t *number = look_up(&file_numbers, name);
    return number ? &set->files[json_integer_value(number)] : NULL;
}

const char *schema_comment(const char *type, const char *member) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, member ? "%s.%s" : "%s", type, member);
    return json_string_value(look_up(&comments, name));
}
