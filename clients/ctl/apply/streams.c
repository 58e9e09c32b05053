#include "clients/ctl/apply/streams.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "clients/ctl/apply/budgets.h"
#include "clients/ctl/apply/demand.h"
#include "clients/ctl/apply/tag.h"
#include "clients/ctl/memory.h"
#include "controller/placement.h"

// As on a node.
#define DEFAULT_MAX_FPS 5.0
enum { MOST_STREAMS = 128 };

typedef struct {
    const StreamEntry *entry;
    Load load;
    int *holders, holder_count;
    bool waits;     // For its node to come back.
    Site *site;     // Where it is to play, if anywhere.
    Change *change; // If it had to be written there.
} Plan;

static const ApiStreams *streams_of(const Site *site) {
    static const ApiStreams none;
    return site->is_read ? site->streams->reply : &none;
}

static const ApiStream *copy_on(const Site *site, const char *name) {
    const ApiStreams *list = streams_of(site);
    for (size_t i = 0; i < list->n_streams; i++)
        if (strcmp(list->streams[i]->name, name) == 0)
            return list->streams[i];
    return NULL;
}

static void find_holders(const Round *round, Plan *plan) {
    const double max_fps = API_GET(plan->entry->settings, max_fps, DEFAULT_MAX_FPS);
    const ApiStream *longest = NULL;
    bool misses_a_node = false;
    FOR_EACH_SITE(site, round) {
        const ApiStream *copy = copy_on(site, plan->entry->name);
        misses_a_node |= !site->is_read;
        if (!copy)
            continue;
        if (!plan->holders)
            plan->holders = NEW(round->region, int, round->fleet->count);
        plan->holders[plan->holder_count++] = (int)(site - round->sites);
        if (!longest || copy->frames > longest->frames)
            longest = copy;
    }
    plan->load = stream_load(max_fps, longest);
    // One lost reply moves nothing.
    plan->waits = !longest && misses_a_node && json_object_get(round->placed_streams, plan->entry->name);
}

static Host host_of(const Site *site) {
    if (!site->is_read)
        return (Host){.cores = 1};
    const Demand *demand = site->demand;
    const ApiBudget budget = wanted_budget(site);
    const double watts = API_GET(&budget, max_watts, INFINITY) - demand->idle_watts;
    Host host = {.cores = CLAMP(watts / demand->watts_per_core, 1e-3, demand->cores),
                 .frame_ms = demand->paths[0].ms,
                 .used_cores = demand->load.decode_cores + demand->load.fps * demand->paths[0].ms * 1e-3,
                 .places = MOST_STREAMS};
    const ApiStreams *list = streams_of(site);
    for (size_t i = 0; i < list->n_streams; i++)
        host.places -= stream_index(site->round->file, list->streams[i]->name) < 0;
    return host;
}

static Feed feed_of(const Round *round, const Plan *plan) {
    bool *allowed = NEW(round->region, bool, round->fleet->count);
    FOR_EACH_SITE(site, round)
        allowed[site - round->sites] =
            !plan->waits && plan->entry->allowed[site->member->entry - round->file->entries];
    return (Feed){plan->load.fps, plan->load.decode_cores, allowed, plan->holders,
                  .holder_count = plan->holder_count};
}

static int compare_rates(const void *a, const void *b) {
    const Plan *x = *(Plan *const *)a, *y = *(Plan *const *)b;
    return x->load.fps != y->load.fps ? (x->load.fps < y->load.fps) - (x->load.fps > y->load.fps)
                                      : (int)(x - y);
}

static void choose_sites(Round *round, Plan *plans, int count) {
    Plan **order = NEW(round->region, Plan *, count);
    Feed *feeds = NEW(round->region, Feed, count);
    Host *hosts = NEW(round->region, Host, round->fleet->count);
    for (int i = 0; i < count; i++)
        order[i] = &plans[i];
    qsort(order, (size_t)count, sizeof(Plan *), compare_rates);
    for (int i = 0; i < count; i++)
        feeds[i] = feed_of(round, order[i]);
    FOR_EACH_SITE(site, round)
        hosts[site - round->sites] = host_of(site);
    place_cameras(hosts, round->fleet->count, feeds, count);

    for (int i = 0; i < count; i++) {
        Plan *plan = order[i];
        if (feeds[i].host == NO_HOST) {
            if (!plan->waits)
                round_add_problem(round,
                                  text_of(round->region, "no node can take stream %s", plan->entry->name));
            continue;
        }
        plan->site = &round->sites[feeds[i].host];
        plan->site->demand->load.fps += plan->load.fps;
        plan->site->demand->load.decode_cores += plan->load.decode_cores;
        if (host_load(&hosts[feeds[i].host]) > 1)
            round_add_problem(round, text_of(round->region,
                                             "stream %s is on %s, which has too many frames even at "
                                             "its floor",
                                             plan->entry->name, plan->site->member->name));
    }
}

// Of the node's report, what the file gives a value for.
static json_t *part_of_report(const ApiStream *copy, json_t *wanted) {
    json_auto_t *report = json_as_stored(&copy->base);
    json_t *part = must(json_object()), *value;
    const char *name;
    json_object_foreach(wanted, name, value)
        json_object_set(part, name, json_object_get(report, name));
    return part;
}

static void write_stream(Plan *plan) {
    Site *site = plan->site;
    Region *region = site->round->region;
    const char *name = plan->entry->name;
    const ApiStream *copy = copy_on(site, name);
    ApiStreamSettings settings = *plan->entry->settings;
    settings.tag = tag_of(region, site->member->node.key, text_of_message(region, &settings.base));
    json_auto_t *to = json_as_stored(&settings.base);
    json_object_del(to, "url");
    json_auto_t *from = copy ? part_of_report(copy, to) : NULL;
    if (!json_equal(from, to))
        plan->change = site_change(
            site, text_of(region, "stream %s", name), json_incref(from), json_incref(to),
            &(Ask){{"PUT", "/v1/streams/", name, .json = text_of_message(region, &settings.base),
                    .if_match = copy ? copy->etag : NULL, .header = copy ? NULL : "If-None-Match: *"},
                   .type = API_TYPE(stream)});
}

static void remove_stream(Site *site, const ApiStream *copy, const Plan *plan) {
    static const ApiBudget no_budget = OFFRAMP__V1__BUDGET__INIT;
    Round *round = site->round;
    if (!tag_is_ours(copy->tag)) {
        if (plan)
            round_add_problem(round, text_of(round->region,
                                             "%s has another stream %s, which apply did not make "
                                             "and leaves alone",
                                             site->member->name, copy->name));
        return;
    }
    site_change(
        site, text_of(round->region, "stream %s", copy->name),
        must(json_pack("{s:f}", "max_fps", copy->max_fps)), NULL,
        &(Ask){{"DELETE", "/v1/streams/", copy->name, .if_match = copy->etag}, .type = API_TYPE(stream)});
    if (plan && plan->entry->budget)
        apply_source_budget(site, copy->name, &no_budget);
}

// A copy goes only once the stream is in its new place.
static void remove_spare_streams(Site *site, const Plan *plans) {
    const ApiStreams *list = streams_of(site);
    for (size_t i = 0; i < list->n_streams; i++) {
        const int index = stream_index(site->round->file, list->streams[i]->name);
        const Plan *plan = index < 0 ? NULL : &plans[index];
        if (!plan || (plan->site && plan->site != site && (!plan->change || change_succeeded(plan->change))))
            remove_stream(site, list->streams[i], plan);
    }
}

void apply_streams(Round *round) {
    const int count = round->file->stream_count;
    Plan *plans = NEW(round->region, Plan, count);
    for (int i = 0; i < count; i++) {
        plans[i].entry = &round->file->streams[i];
        find_holders(round, &plans[i]);
    }
    if (count > 0)
        choose_sites(round, plans, count);
    // A budget may name the stream's model, and must hold from its first frame.
    for (const Plan *plan = plans; plan < plans + count; plan++)
        if (plan->site && plan->entry->budget)
            apply_source_budget(plan->site, plan->entry->name, plan->entry->budget);
    client_finish(round->fleet->client);
    json_object_clear(round->placed_streams);
    for (Plan *plan = plans; plan < plans + count; plan++) {
        if (plan->site) {
            write_stream(plan);
            json_object_set_new(round->placed_streams, plan->entry->name, json_true());
        }
    }
    client_finish(round->fleet->client);
    FOR_EACH_SITE(site, round)
        remove_spare_streams(site, plans);
    client_finish(round->fleet->client);
}
