#include "clients/ctl/broadcast.h"

#include <string.h>

#include "base/fail.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/output.h"

static const json_t *part_named(const json_t *json, const char *name) {
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *field = json_string_value(json_object_get(json_array_get(json, i), "field"));
        if (field && strcmp(field, name) == 0)
            return json_array_get(json, i);
    }
    return json_object_get(json, name);
}

static const char *cell_in(Region *region, const json_t *json, const Column *column) {
    for (char *path = text_of(region, "%s", column->path); path;)
        json = part_named(json, strsep(&path, "."));
    return column->decimals && json_is_number(json)
               ? text_of(region, "%.*f", column->decimals, json_number_value(json))
               : cell_of(region, json);
}

// With no item, it adds the titles.
static void add_row(json_t *table, const char *node, const json_t *item, const Column *columns,
                    Region *region) {
    table_add(table, node, NULL);
    json_t *row = json_array_get(table, json_array_size(table) - 1);
    for (const Column *column = columns; column->title; column++)
        json_array_append_new(row, must(json_string(item ? cell_in(region, item, column) : column->title)));
}

static void add_rows(json_t *table, const char *node, json_t *reply, const Broadcast *what, Region *region) {
    const char *name;
    size_t place;
    json_t *item;
    if (what->columns && what->rows) {
        json_array_foreach(json_object_get(reply, what->rows), place, item)
            add_row(table, node, item, what->columns, region);
    } else if (what->columns) {
        add_row(table, node, reply, what->columns, region);
    } else {
        json_object_foreach(reply, name, item)
            table_add(table, node, name, cell_of(region, item), NULL);
        if (json_object_size(reply) == 0)
            table_add(table, node, "-", "-", NULL);
    }
}

OfframpStatus broadcast(Session *session, const Broadcast *what) {
    Fleet *fleet = &session->fleet;
    if (!fleet->members)
        TRY(session_open(session));
    const Ask **asks = NEW(&fleet->region, const Ask *, fleet->count);
    for (int i = 0; i < fleet->count; i++)
        asks[i] = member_ask(&fleet->members[i], &what->ask);
    client_finish(fleet->client);

    json_auto_t *table = must(json_array()), *whole = must(json_pack("{s:[]}", "nodes"));
    if (what->columns)
        add_row(table, "NODE", NULL, what->columns, &fleet->region);
    else
        table_add(table, "NODE", "FIELD", "VALUE", NULL);
    for (int i = 0; i < fleet->count; i++) {
        json_t *node = member_to_json(&fleet->members[i]);
        json_array_append_new(json_object_get(whole, "nodes"), node);
        if (!asks[i]->reply)
            continue;
        json_t *reply = must(message_to_json(asks[i]->reply));
        json_object_set_new(node, "reply", reply);
        if (asks[i]->etag)
            json_object_set_new(node, "etag", json_of_string(asks[i]->etag));
        add_rows(table, fleet->members[i].name, reply, what, &fleet->region);
    }
    if (session->json)
        print_json(whole);
    else if (json_array_size(table) > 1 || what->rows)
        table_print(table);
    session_conclude(session);
    return OFFRAMP_OK;
}
