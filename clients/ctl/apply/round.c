#include "clients/ctl/apply/round.h"

#include <stdlib.h>

#include "clients/ctl/apply/budgets.h"
#include "clients/ctl/apply/demand.h"
#include "clients/ctl/apply/peers.h"
#include "clients/ctl/apply/streams.h"
#include "clients/ctl/apply/total.h"
#include "clients/ctl/memory.h"

Change *site_change(Site *site, const char *setting, json_t *from, json_t *to, const Ask *write) {
    Change *change = NEW(site->round->region, Change, 1);
    *change =
        (Change){setting, from, to, .write = site->round->is_dry ? NULL : member_ask(site->member, write)};
    STAILQ_INSERT_TAIL(&site->changes, change, link);
    return change;
}

void round_add_problem(Round *round, const char *problem) {
    json_array_append_new(round->problems, must(json_of_string(problem)));
}

json_t *json_as_stored(const ProtobufCMessage *message) {
    char *text = must(message_to_text(message));
    json_t *json = must(json_loads(text, 0, NULL));
    free(text);
    return json;
}

// What concerns one node alone is written as soon as that node has been read.
static void take_last_reading(Member *member, Ask *ask) {
    Site *site = ask->context;
    site->streams = ask;
    site->is_read = !member->error;
    if (!site->is_read)
        return;
    if (!total_includes(site))
        apply_node_budget(site);
    for (int i = 0; i < member->entry->source_count; i++)
        apply_source_budget(site, member->entry->sources[i].name, member->entry->sources[i].budget);
    apply_peers(site);
    if (site->keys)
        apply_peer_key(site);
}

static const Ask *read_route(Site *site, const char *route, const ProtobufCMessageDescriptor *type) {
    return member_ask(site->member, &(Ask){{.route = route}, .type = type});
}

static void read_site(Site *site, bool plans) {
    site->budget = read_route(site, "/v1/budget", API_TYPE(budget));
    site->peers = read_route(site, "/v1/peers", API_TYPE(peers));
    if (site->member->node.key)
        site->keys = read_route(site, "/v1/keys", API_TYPE(keys));
    if (plans) {
        ApiResultsRequest *recent = must(API_NEW(site->round->region, results_request));
        API_SET(recent, last, DEMAND_RESULTS);
        site->status = read_route(site, "/v1/status", API_TYPE(status));
        site->tradeoffs = read_route(site, "/v1/tradeoffs", API_TYPE(tradeoffs));
        // A node whose log is damaged still plays its streams, and must keep them.
        site->results = member_ask(
            site->member,
            &(Ask){{.route = "/v1/results", .query = &recent->base}, API_TYPE(results), .is_optional = true});
    }
    member_ask(
        site->member,
        &(Ask){{.route = "/v1/streams"}, API_TYPE(streams), .then = take_last_reading, .context = site});
}

void round_run(Round *round) {
    const bool plans = round->file->total_watts > 0 || round->file->stream_count > 0;
    round->region = &round->fleet->region;
    round->problems = must(json_array());
    round->sites = NEW(round->region, Site, round->fleet->count);
    FOR_EACH_SITE(site, round) {
        *site = (Site){round, .member = &round->fleet->members[site - round->sites]};
        STAILQ_INIT(&site->changes);
        read_site(site, plans);
    }
    client_finish(round->fleet->client);
    FOR_EACH_SITE(site, round)
        if (plans && site->is_read)
            site->is_read = demand_read(site);
    apply_streams(round);
    if (round->file->total_watts > 0)
        apply_total(round);
}

void round_free(Round *round) {
    FOR_EACH_SITE(site, round) {
        for (Change *change = STAILQ_FIRST(&site->changes); change; change = STAILQ_NEXT(change, link)) {
            json_decref(change->from);
            json_decref(change->to);
        }
    }
    json_decref(round->problems);
}
