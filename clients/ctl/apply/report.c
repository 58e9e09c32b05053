#include "clients/ctl/apply/report.h"

#include <string.h>

#include "clients/ctl/memory.h"
#include "clients/ctl/output.h"
#include "clients/ctl/session.h"

#define FOR_EACH_CHANGE(change, site)                                                                        \
    for (const Change *(change) = STAILQ_FIRST(&(site)->changes); (change);                                  \
         (change) = STAILQ_NEXT(change, link))

static const char *outcome_of(const Change *change) {
    if (!change->write)
        return "planned";
    if (change->write->reply)
        return "done";
    return change->write->http_status == 412 ? "conflict" : "failed";
}

json_t *round_to_json(const Round *round) {
    json_t *nodes = must(json_array());
    FOR_EACH_SITE(site, round) {
        json_t *node = member_to_json(site->member), *changes = must(json_array());
        FOR_EACH_CHANGE(change, site)
            json_array_append_new(
                changes,
                must(json_pack("{s:s, s:O?, s:O?, s:s, s:o*}", "setting", change->setting, "from",
                               change->from, "to", change->to, "outcome", outcome_of(change), "error",
                               change_succeeded(change) ? NULL : json_of_string(change->write->error))));
        json_object_set_new(node, "changes", changes);
        json_array_append_new(nodes, node);
    }
    return must(json_pack("{s:o, s:O}", "nodes", nodes, "problems", round->problems));
}

static void add_row(json_t *table, const Site *site, const Change *change, const char *field,
                    const char *from, const char *to) {
    const char *setting =
        field ? text_of(site->round->region, "%s: %s", change->setting, field) : change->setting;
    table_add(table, site->member->name, setting, from, to, outcome_of(change), NULL);
}

// Shares and tags are apply's own notes. They get a row only when nothing else tells of the change.
static void add_rows(json_t *table, const Site *site, const Change *change) {
    Region *region = site->round->region;
    if (!change->from || !change->to) {
        add_row(table, site, change, NULL, change->from ? "present" : "-", change->to ? "present" : "-");
        return;
    }
    const size_t rows = json_array_size(table);
    json_auto_t *both = must(json_copy(change->from));
    json_object_update(both, change->to);
    const char *field;
    json_t *unused;
    json_object_foreach(both, field, unused) {
        const json_t *from = json_object_get(change->from, field), *to = json_object_get(change->to, field);
        if (!json_equal(from, to) && strcmp(field, "share") != 0 && strcmp(field, "tag") != 0)
            add_row(table, site, change, field, cell_of(region, from), cell_of(region, to));
    }
    if (json_array_size(table) > rows)
        return;
    if (json_object_get(both, "tag"))
        add_row(table, site, change, "a secret or a default", "old", "new");
    else
        add_row(table, site, change, "share", cell_of(region, json_object_get(change->from, "share")),
                cell_of(region, json_object_get(change->to, "share")));
}

json_t *round_to_table(const Round *round) {
    json_t *table = must(json_array());
    table_add(table, "NODE", "SETTING", "FROM", "TO", "OUTCOME", NULL);
    FOR_EACH_SITE(site, round)
        FOR_EACH_CHANGE(change, site)
            add_rows(table, site, change);
    return table;
}

json_t *round_troubles(const Round *round) {
    json_t *troubles = must(json_object()), *problem;
    FOR_EACH_SITE(site, round) {
        const char *name = site->member->name, *first = site->member->error;
        FOR_EACH_CHANGE(change, site) {
            if (change_succeeded(change))
                continue;
            first = first == change->write->error ? NULL : first;
            json_object_set_new_nocheck(
                troubles, text_of(round->region, "%s: %s: %s", name, change->setting, change->write->error),
                json_true());
        }
        if (first)
            json_object_set_new_nocheck(troubles, text_of(round->region, "%s: %s", name, first), json_true());
    }
    size_t place;
    json_array_foreach(round->problems, place, problem)
        json_object_set_new(troubles, json_string_value(problem), json_true());
    return troubles;
}
