#include "clients/ctl/fields.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/nearest.h"
#include "clients/ctl/memory.h"
#include "proto/yaml_read.h"

static OfframpStatus read_field(const char *name, const json_t *value, const Option *options,
                                const ProtobufCMessageDescriptor *rest) {
    Nearest nearest = {.typed = name};
    for (const Option *option = options; option->name; option++) {
        nearest_consider(&nearest, option->name);
        if (strcmp(name, option->name) != 0)
            continue;
        if (json_is_null(value) || !(option->text || option->number || option->flag))
            return OFFRAMP_OK;
        return json_is_string(value) ? option_set(option, name, json_string_value(value))
                                     : FAIL(OFFRAMP_INVALID, "%s takes one plain value", name);
    }
    for (unsigned i = 0; rest && i < rest->n_fields; i++) {
        nearest_consider(&nearest, rest->fields[i].name);
        if (strcmp(name, rest->fields[i].name) == 0)
            return OFFRAMP_OK;
    }
    return FAIL(OFFRAMP_INVALID, "there is no field \"%.32s\"; the nearest is %s", name, nearest.name);
}

OfframpStatus fields_read(json_t *mapping, const Option *options, const ProtobufCMessageDescriptor *rest) {
    if (!json_is_object(mapping))
        return FAIL(OFFRAMP_INVALID, "expected lines of the form name: value");
    const char *name;
    json_t *value;
    json_object_foreach(mapping, name, value)
        TRY(read_field(name, value, options, rest));
    return OFFRAMP_OK;
}

OfframpStatus secret_read(Secret *secret, const char *name, const char *folder, Region *region) {
    if (!!secret->variable + !!secret->file + !!secret->text > 1)
        return FAIL(OFFRAMP_INVALID, "%s is given in more than one way", name);
    char *text = NULL;
    if (secret->file) {
        // Its name is left out, since it may be the secret itself, given by mistake.
        const char *path = must((char *)path_join(region, folder, secret->file));
        if (read_text(region, path, &text) != OFFRAMP_OK)
            return FAIL(OFFRAMP_NOT_FOUND, "cannot read the file that %s_file names%s", name,
                        offramp_error() + strlen(path));
    } else if (secret->variable) {
        const char *value = getenv(secret->variable);
        if (!value)
            return FAIL(OFFRAMP_NOT_FOUND, "the variable that %s_env names is not set", name);
        text = text_of(region, "%s", value);
    }
    if (text && !*(secret->text = trim(text)))
        return FAIL(OFFRAMP_INVALID, "what %s_%s names is empty", name, secret->file ? "file" : "env");
    return OFFRAMP_OK;
}

OfframpStatus budget_from_yaml(json_t *yaml, Region *region, ApiBudget **budget) {
    *budget = yaml && !json_is_null(yaml) ? must(API_NEW(region, budget)) : NULL;
    if (json_object_get(yaml, "share"))
        return FAIL(OFFRAMP_INVALID, "share is for apply to set");
    return *budget ? message_from_yaml(&(*budget)->base, yaml, region) : OFFRAMP_OK;
}

OfframpStatus stream_settings_from_yaml(json_t *yaml, const Option *own, const char *folder, Region *region,
                                        ApiStreamSettings **settings) {
    Secret url = {0};
    Option options[MAX_OPTIONS] = {
        {"url", .text = &url.text}, {"url_env", .text = &url.variable}, {"url_file", .text = &url.file}};
    Option *end = options;
    while (end->name)
        end++;
    while (own->name)
        *end++ = *own++;
    TRY(fields_read(yaml, options, API_TYPE(stream_settings)));
    TRY(secret_read(&url, "url", folder, region));
    if (!url.text)
        return FAIL(OFFRAMP_INVALID, "it needs url, url_env or url_file");
    json_auto_t *rest = must(json_deep_copy(yaml));
    for (const Option *option = options; option < end; option++)
        json_object_del(rest, option->name);
    if (json_object_set_new(rest, "url", json_string(url.text)) != 0)
        return FAIL(OFFRAMP_INVALID, "the url is not UTF-8");
    *settings = must(API_NEW(region, stream_settings));
    return message_from_yaml(&(*settings)->base, rest, region);
}

OfframpStatus fields_from_words(char **words, int count, json_t *mapping) {
    for (int i = 0; i < count; i++) {
        char *text = words[i];
        const char *name = strsep(&text, "=");
        if (!text)
            return FAIL(OFFRAMP_INVALID, "a setting must have the form FIELD=VALUE");
        json_t *value = NULL;
        if (*text == '{' || *text == '[')
            TRY(in_file(name, yaml_to_json(text, strlen(text), &value)));
        else
            value = *text ? json_string(text) : json_null();
        if (json_object_set_new(mapping, name, value) != 0)
            return FAIL(OFFRAMP_INVALID, "a setting is not UTF-8");
    }
    return OFFRAMP_OK;
}
