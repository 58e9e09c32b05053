#include "clients/ctl/fleet_file.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/numbers.h"
#include "clients/ctl/fields.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/selector.h"
#include "proto/yaml_read.h"

enum { MOST_FILE_MEBIBYTES = 16 };

typedef struct {
    FleetFile *file;
    const ClientNode *fallback;
    const char *folder;
    json_t *names, *urls; // Each entry's index.
} Reader;

typedef OfframpStatus ItemReader(Reader *reader, json_t *yaml, int index);

// NULL if it is absent or null.
static json_t *part_of(const json_t *mapping, const char *name) {
    json_t *part = json_object_get(mapping, name);
    return json_is_null(part) ? NULL : part;
}

static OfframpStatus claim(json_t *taken, const char *what, const char *text, int index) {
    if (!text || !*text)
        return FAIL(OFFRAMP_INVALID, "it needs a %s", what);
    if (json_object_get(taken, text))
        return FAIL(OFFRAMP_INVALID, "an earlier one has the same %s", what);
    json_object_set_new(taken, text, must(json_integer(index)));
    return OFFRAMP_OK;
}

static OfframpStatus read_labels(json_t *labels, Entry *entry) {
    bool is_plain = !labels || json_is_object(labels);
    const char *name;
    json_t *value;
    json_object_foreach(labels, name, value)
        is_plain &= json_is_string(value) && strcmp(name, "name") != 0;
    entry->labels = labels;
    return is_plain ? OFFRAMP_OK
                    : FAIL(OFFRAMP_INVALID, "labels must be like {site: north}, with none called name");
}

static OfframpStatus read_sources(json_t *sources, Region *region, Entry *entry) {
    if (sources && !json_is_object(sources))
        return FAIL(OFFRAMP_INVALID, "expected lines of the form NAME: BUDGET, with no dash before them");
    entry->sources = NEW(region, SourceEntry, json_object_size(sources));
    const char *name;
    json_t *budget;
    json_object_foreach(sources, name, budget) {
        SourceEntry *source = &entry->sources[entry->source_count];
        source->name = name;
        TRY(in_file(name, budget_from_yaml(budget, region, &source->budget)));
        entry->source_count += source->budget != NULL;
    }
    return OFFRAMP_OK;
}

// An entry's own key, however it is given, replaces that of the defaults.
static void add_defaults(json_t *yaml, const json_t *defaults) {
    static const char *const rivals[][2] = {{"key_env", "key_file"}, {"peer_key_env", "peer_key_file"}};
    json_auto_t *missing = must(defaults ? json_deep_copy(defaults) : json_object());
    for (int i = 0; i < COUNT_OF(rivals); i++)
        for (int way = 0; way < 2; way++)
            if (json_object_get(yaml, rivals[i][way]))
                json_object_del(missing, rivals[i][!way]);
    json_object_update_missing(yaml, missing);
}

static OfframpStatus read_entry(Reader *reader, json_t *yaml, int index) {
    Region *region = &reader->file->region;
    Entry *entry = &reader->file->entries[index];
    *entry = (Entry){.in_total = true, .weight = 1, .fps = NAN};
    Secret key = {0}, peer_key = {0};
    const char *ca_file = NULL;
    const Option options[] = {
        {"name", .text = &entry->name},
        {"url", .text = &entry->node.url},
        {"discover", .flag = &entry->discover},
        {"key_env", .text = &key.variable},
        {"key_file", .text = &key.file},
        {"ca_file", .text = &ca_file},
        {"in_total", .flag = &entry->in_total},
        {"weight", .number = &entry->weight, .min = 1e-3, .max = 1e6},
        {"fps", .number = &entry->fps, .min = 0, .max = 1e6},
        {"peer_url", .text = &entry->peer_url},
        {"peer_key_env", .text = &peer_key.variable},
        {"peer_key_file", .text = &peer_key.file},
        {.name = "labels"},
        {.name = "budget"},
        {.name = "sources"},
        {.name = "offload"},
        {0},
    };
    add_defaults(yaml, part_of(reader->file->yaml, "defaults"));
    TRY(fields_read(yaml, options, NULL));
    TRY(claim(reader->names, "name", entry->name, index));
    TRY(claim(reader->urls, "url", entry->node.url, index));
    TRY(secret_read(&key, "key", reader->folder, region));
    TRY(secret_read(&peer_key, "peer_key", reader->folder, region));
    entry->node.key = key.text ? key.text : reader->fallback->key;
    entry->node.ca_file =
        ca_file ? must((char *)path_join(region, reader->folder, ca_file)) : reader->fallback->ca_file;
    entry->peer_key = peer_key.text;
    if (!entry->peer_url)
        entry->peer_url = entry->node.url;
    TRY(client_check_node(&entry->node));
    TRY(in_file("as a peer",
                client_check_node(&(ClientNode){.url = entry->peer_url, .key = entry->peer_key})));
    TRY(read_labels(part_of(yaml, "labels"), entry));
    TRY(in_file("budget", budget_from_yaml(part_of(yaml, "budget"), region, &entry->budget)));
    return in_file("sources", read_sources(part_of(yaml, "sources"), region, entry));
}

static OfframpStatus read_offload(Reader *reader, json_t *yaml, int index) {
    Entry *entries = reader->file->entries, *entry = &entries[index];
    const json_t *names = part_of(yaml, "offload");
    if (!names)
        return OFFRAMP_OK;
    if (!json_is_array(names))
        return FAIL(OFFRAMP_INVALID, "offload must be a list of nodes' names, such as [cloud]");
    entry->peers = NEW(&reader->file->region, const Entry *, json_array_size(names));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const json_t *place = json_object_get(reader->names, name);
        if (!place)
            return FAIL(OFFRAMP_INVALID, "offload: there is no node \"%.64s\"", name ? name : "");
        // A list in the defaults reaches the peer too.
        Entry *peer = &entries[json_integer_value(place)];
        if (peer == entry)
            continue;
        peer->is_peer = true;
        entry->peers[entry->peer_count++] = peer;
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_stream(Reader *reader, json_t *yaml, int index) {
    FleetFile *file = reader->file;
    StreamEntry *stream = &file->streams[index];
    const char *selector = NULL;
    bool *allowed;
    const Option own[] = {
        {"name", .text = &stream->name}, {"selector", .text = &selector}, {.name = "budget"}, {0}};
    TRY(stream_settings_from_yaml(yaml, own, reader->folder, &file->region, &stream->settings));
    TRY(claim(file->stream_places, "name", stream->name, index));
    TRY(selector_choose(selector, file, &file->region, &allowed));
    stream->allowed = allowed;
    TRY(in_file("budget", budget_from_yaml(part_of(yaml, "budget"), &file->region, &stream->budget)));
    for (const Entry *entry = file->entries; stream->budget && entry < file->entries + file->entry_count;
         entry++)
        for (int i = 0; i < entry->source_count; i++)
            if (strcmp(entry->sources[i].name, stream->name) == 0)
                return FAIL(OFFRAMP_INVALID, "node %s gives it another budget, under sources", entry->name);
    return OFFRAMP_OK;
}

static OfframpStatus read_list(Reader *reader, const char *list_name, ItemReader *read_item) {
    const json_t *list = part_of(reader->file->yaml, list_name);
    if (list && !json_is_array(list))
        return FAIL(OFFRAMP_INVALID, "%s must be a list, with a dash before each one", list_name);
    for (int i = 0; i < (int)json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        const OfframpStatus status = read_item(reader, item, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        if (status != OFFRAMP_OK)
            return name ? FAIL(status, "%s: %.64s: %s", list_name, name, offramp_error())
                        : FAIL(status, "%s: number %d: %s", list_name, i + 1, offramp_error());
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_total(json_t *total, double *watts) {
    if (!total)
        return OFFRAMP_OK;
    TRY(fields_read(total, (Option[]){{"max_watts", .number = watts, .min = 0.01, .max = 1e6}, {0}}, NULL));
    return *watts > 0 ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "it needs max_watts");
}

static OfframpStatus read_all(const char *path, const ClientNode *fallback, FleetFile *file) {
    static const Option parts[] = {
        {.name = "total"}, {.name = "defaults"}, {.name = "nodes"}, {.name = "streams"}, {0}};
    TRY(yaml_file_to_json(&file->region, path, MOST_FILE_MEBIBYTES, &file->yaml));
    if (!json_is_null(file->yaml))
        TRY(fields_read(file->yaml, parts, NULL));
    const json_t *defaults = part_of(file->yaml, "defaults");
    if (defaults && !json_is_object(defaults))
        return FAIL(OFFRAMP_INVALID, "defaults: expected lines of the form name: value");
    TRY(in_file("total", read_total(part_of(file->yaml, "total"), &file->total_watts)));

    json_auto_t *names = must(json_object()), *urls = must(json_object());
    Reader reader = {file, fallback, must((char *)path_parent(&file->region, path)), names, urls};
    file->entry_count = (int)json_array_size(part_of(file->yaml, "nodes"));
    file->entries = NEW(&file->region, Entry, file->entry_count);
    file->stream_count = (int)json_array_size(part_of(file->yaml, "streams"));
    file->streams = NEW(&file->region, StreamEntry, file->stream_count);
    file->stream_places = must(json_object());
    TRY(read_list(&reader, "nodes", read_entry));
    if (file->entry_count == 0)
        return FAIL(OFFRAMP_INVALID, "it lists no nodes");
    TRY(read_list(&reader, "nodes", read_offload));
    return read_list(&reader, "streams", read_stream);
}

OfframpStatus fleet_file_read(const char *path, const ClientNode *fallback, FleetFile *file) {
    *file = (FleetFile){0};
    return in_file(path, read_all(path, fallback, file));
}

OfframpStatus fleet_file_of_node(const ClientNode *node, bool discover, FleetFile *file) {
    *file = (FleetFile){.entry_count = 1};
    Entry *entry = file->entries = NEW(&file->region, Entry, 1);
    *entry = (Entry){.node = *node, .discover = discover};
    if (!strstr(node->url, "://")) {
        const char *bracket = strchr(node->url, ']');
        const bool is_bare_host = !strpbrk(bracket ? bracket : node->url, ":/");
        entry->node.url = text_of(&file->region, "http://%s%s", node->url, is_bare_host ? ":8640" : "");
    }
    entry->name = strstr(entry->node.url, "://") + strlen("://");
    return client_check_node(&entry->node);
}

void fleet_file_free(FleetFile *file) {
    json_decref(file->yaml);
    json_decref(file->stream_places);
    region_free(&file->region);
    *file = (FleetFile){0};
}
