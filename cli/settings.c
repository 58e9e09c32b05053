#include "cli/settings.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/nearest.h"
#include "proto/yaml_read.h"

#define PREFIX "OFFRAMP_"

enum { NAME_BYTES = 96, MOST_FILE_MEBIBYTES = 1, TYPO_EDITS = 2 };

static const char *spelled(const char *name, int (*change_case)(int), char text[NAME_BYTES]) {
    int i = 0;
    for (; name[i] && i < NAME_BYTES - 1; i++)
        text[i] = (char)(name[i] == '-' ? '_' : change_case((unsigned char)name[i]));
    text[i] = '\0';
    return text;
}

// The option's place, if the name is one of its spellings. Otherwise -1.
static int find_option(const Option *options, Nearest *nearest) {
    assert(options->name);
    int place = 0;
    do {
        nearest_consider(nearest, options[place].name);
        if (nearest->edits == 0)
            return place;
    } while (options[++place].name);
    return -1;
}

// The engine reads the first. Kubernetes makes the others for each Service whose name begins with offramp.
static bool is_for_others(const char *name) {
    return strcmp(name, PREFIX "ISA") == 0 || strstr(name, "_PORT") || strstr(name, "_SERVICE_");
}

// Other programs share the environment, so only a near miss is an error.
static OfframpStatus report_variable(const char *name, const Nearest *nearest) {
    char right[NAME_BYTES];
    fail_set_message("%s is no setting; the nearest is " PREFIX "%s", name,
                     spelled(nearest->name, toupper, right));
    if (nearest->edits <= TYPO_EDITS)
        return OFFRAMP_INVALID;
    if (!is_for_others(name))
        LOG_WARNING("%s", offramp_error());
    return OFFRAMP_OK;
}

static bool is_path(const Option *option) {
    return option->value && (strcmp(option->value, "FILE") == 0 || strcmp(option->value, "DIR") == 0);
}

static OfframpStatus read_variables(Settings *settings, const Option *options, bool *given) {
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char *value = region_string(&settings->region, *entry);
        if (!value)
            return FAIL_NO_MEMORY();
        const char *name = strsep(&value, "=");
        Nearest nearest = {.typed = name + strlen(PREFIX)};
        const int place = find_option(options, &nearest);
        if (place < 0)
            TRY(report_variable(name, &nearest));
        // An environment file from Windows leaves a carriage return on each value.
        if (place < 0 || given[place] || !value || !*(value = trim(value)))
            continue;
        const char *text =
            is_path(&options[place]) && *value == '~' ? path_join(&settings->region, ".", value) : value;
        TRY(text ? option_set(&options[place], name, text) : FAIL_NO_MEMORY());
        given[place] = true;
    }
    return OFFRAMP_OK;
}

// A path in the file counts from the file's folder, so that it means the same wherever the node is started.
static const char *path_in_file(Settings *settings, const char *path) {
    const char *folder = path_parent(&settings->region, settings->path);
    return folder ? path_join(&settings->region, folder, path) : NULL;
}

// A list becomes its items with commas between them, as a flag has it.
static OfframpStatus text_of(Settings *settings, const char *name, const json_t *value, const char **text) {
    size_t size = 1;
    bool is_plain = json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        is_plain &= json_is_string(json_array_get(value, i));
        size += json_string_length(json_array_get(value, i)) + 1;
    }
    if (!is_plain)
        return (*text = json_string_value(value))
                   ? OFFRAMP_OK
                   : FAIL(OFFRAMP_INVALID, "%s takes a plain value, or a list of them", name);
    char *end = REGION_NEW(&settings->region, char, size);
    *text = end;
    for (size_t i = 0; end && i < json_array_size(value); i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), json_string_value(json_array_get(value, i)));
    return end ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus read_option(Settings *settings, const Option *option, const char *name,
                                 const json_t *value) {
    const char *text;
    if (option->text == &settings->path)
        return FAIL(OFFRAMP_INVALID, "%s cannot be set in the file itself", name);
    TRY(text_of(settings, name, value, &text));
    if (!*text)
        return OFFRAMP_OK;
    if (is_path(option) && !(text = path_in_file(settings, text)))
        return FAIL_NO_MEMORY();
    return option_set(option, name, text);
}

// It frees the text.
static OfframpStatus add_entry(Settings *settings, const char *kind, const char *name, char *text) {
    const int failed = json_object_set_new(json_object_get(settings->entries, kind), name, json_string(text));
    free(text);
    return failed ? FAIL_NO_MEMORY() : OFFRAMP_OK;
}

OfframpStatus settings_add_path(Settings *settings, const char *kind, const char *name, const char *path) {
    if (json_object_get(json_object_get(settings->entries, kind), name))
        return FAIL(OFFRAMP_INVALID, "the %s named %s has a setting of its own, --%s", kind, name, kind);
    json_auto_t *entry = json_pack("{s:o}", "path", json_of_string(path));
    return add_entry(settings, kind, name, json_to_text(entry));
}

char *settings_path(const Settings *settings, const char *kind, const char *name) {
    const char *text = json_string_value(json_object_get(json_object_get(settings->entries, kind), name));
    json_auto_t *entry = json_loads(text, 0, NULL);
    const char *path = json_string_value(json_object_get(entry, "path"));
    return path ? strdup(path) : NULL;
}

static OfframpStatus read_entry(Settings *settings, const Section *section, const char *name, json_t *value) {
    if (!section->is_single && !*name)
        return FAIL(OFFRAMP_INVALID, "a name is empty");
    if (!section->type) {
        if (!json_is_string(value))
            return FAIL(OFFRAMP_INVALID, "expected a file's path");
        const char *path = path_in_file(settings, json_string_value(value));
        return path ? settings_add_path(settings, section->kind, name, path) : FAIL_NO_MEMORY();
    }
    ProtobufCMessage *message = api_new(&settings->region, section->type);
    TRY(message ? message_from_yaml(message, value, &settings->region) : FAIL_NO_MEMORY());
    return add_entry(settings, section->kind, name, message_to_text(message));
}

static OfframpStatus read_section(Settings *settings, const Section *section, json_t *value) {
    if (section->is_list && !json_is_array(value))
        return FAIL(OFFRAMP_INVALID, "expected a list, with a dash before each entry");
    json_auto_t *list = section->is_list ? json_pack("{s:O}", section->name, value) : NULL;
    if (section->is_single)
        return read_entry(settings, section, "", section->is_list ? list : value);
    if (!json_is_object(value))
        return FAIL(OFFRAMP_INVALID, "expected lines of the form NAME: ..., with no dash before them");
    const char *name;
    json_t *entry;
    json_object_foreach(value, name, entry) {
        TRY(in_file(name, read_entry(settings, section, name, entry)));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_setting(Settings *settings, const Option *options, const bool *given,
                                  const char *name, json_t *value) {
    Nearest nearest = {.typed = name};
    const int place = find_option(options, &nearest);
    if (place >= 0)
        return given[place] || json_is_null(value) ? OFFRAMP_OK
                                                   : read_option(settings, &options[place], name, value);
    for (const Section *section = settings->sections; section->name; section++) {
        nearest_consider(&nearest, section->name);
        if (nearest.edits == 0)
            return json_is_null(value) ? OFFRAMP_OK : in_file(name, read_section(settings, section, value));
        if (section->is_single && protobuf_c_message_descriptor_get_field_by_name(section->type, name))
            return FAIL(OFFRAMP_INVALID, "%s belongs under %s, indented", name, section->name);
    }
    char right[NAME_BYTES];
    return FAIL(OFFRAMP_INVALID, "there is no setting \"%.64s\"; the nearest is %s", name,
                spelled(nearest.name, tolower, right));
}

static OfframpStatus read_config(Settings *settings, const Option *options, const bool *given) {
    TRY(yaml_file_to_json(&settings->region, settings->path, MOST_FILE_MEBIBYTES, &settings->file));
    if (!json_is_object(settings->file) && !json_is_null(settings->file))
        return FAIL(OFFRAMP_INVALID, "expected lines of the form name: value, with a space after the colon");
    const char *name;
    json_t *value;
    json_object_foreach(settings->file, name, value) {
        TRY(read_setting(settings, options, given, name, value));
    }
    return OFFRAMP_OK;
}

OfframpStatus settings_read(void *context, const Option *options, bool *given) {
    Settings *settings = context;
    settings->entries = json_object();
    for (const Section *section = settings->sections; section->name; section++)
        if (json_object_set_new(settings->entries, section->kind, json_object()) != 0)
            return FAIL_NO_MEMORY();
    TRY(read_variables(settings, options, given));
    return settings->path ? in_file(settings->path, read_config(settings, options, given)) : OFFRAMP_OK;
}

OfframpStatus settings_hand_over(const Settings *settings, SettingsStore *store) {
    const char *kind;
    json_t *entries;
    json_object_foreach(settings->entries, kind, entries) {
        TRY(settings_store_follow(store, kind, entries));
    }
    return OFFRAMP_OK;
}

void settings_free(Settings *settings) {
    json_decref(settings->entries);
    json_decref(settings->file);
    region_free(&settings->region);
}
