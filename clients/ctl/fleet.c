#include "clients/ctl/fleet.h"

#include "base/fail.h"
#include "clients/ctl/discovery.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/selector.h"

// With more at once, replies would wait here past their timeouts.
enum { MOST_CALLS = 256 };

typedef struct {
    const char **addresses; // NULL for a plain entry, or after a failure.
    int count;
    const char *error;
} Found;

static void add_members(Fleet *fleet, const Entry *entry, const Found *found) {
    for (int i = 0; i < found->count; i++) {
        Member *member = &fleet->members[fleet->count++];
        *member = (Member){.fleet = fleet, .entry = entry, .name = entry->name, .node = entry->node};
        member->is_away = member->is_unfound = (member->error = found->error) != NULL;
        STAILQ_INIT(&member->asks);
        if (found->addresses) {
            member->node.address = found->addresses[i];
            member->name = text_of(&fleet->region, "%s/%s", entry->name, member->node.address);
        }
    }
}

OfframpStatus fleet_open(const FleetFile *file, const char *selector, Client *client, double timeout_ms,
                         Fleet *fleet) {
    *fleet = (Fleet){.client = client, .timeout_ms = timeout_ms};
    STAILQ_INIT(&fleet->waiting);
    Region *region = &fleet->region;
    bool *chosen;
    TRY(selector_choose(selector, file, region, &chosen));
    Found *found = NEW(region, Found, file->entry_count);
    int count = 0;
    for (int i = 0; i < file->entry_count; i++) {
        const Entry *entry = &file->entries[i];
        found[i].count = chosen[i];
        if (chosen[i] && entry->discover &&
            discover_addresses(entry->node.url, region, &found[i].addresses, &found[i].count) != OFFRAMP_OK)
            found[i].error = text_of(region, "%s", offramp_error());
        count += found[i].count;
    }
    fleet->members = NEW(region, Member, count);
    for (int i = 0; i < file->entry_count; i++)
        add_members(fleet, &file->entries[i], &found[i]);
    return OFFRAMP_OK;
}

void fleet_close(Fleet *fleet) {
    region_free(&fleet->region);
}

static void conclude(Member *member, const char *error) {
    Ask *ask = STAILQ_FIRST(&member->asks);
    STAILQ_REMOVE_HEAD(&member->asks, link);
    ask->error = error;
    if (!member->error && !ask->is_optional)
        member->error = error;
    if (ask->then)
        ask->then(member, ask);
}

static void take_reply(void *context, const ClientReply *reply);

static void send_next(Member *member) {
    Fleet *fleet = member->fleet;
    fleet->calls++;
    for (const Ask *ask; (ask = STAILQ_FIRST(&member->asks));) {
        if (member->is_away)
            conclude(member, member->error);
        else if (client_start(fleet->client, &member->node, &ask->request, take_reply, member, NULL))
            conclude(member, text_of(&fleet->region, "%s", offramp_error()));
        else
            return;
    }
    fleet->calls--;
    member->is_busy = false;
}

static void give_turns(Fleet *fleet) {
    for (Member *member; fleet->calls < MOST_CALLS && (member = STAILQ_FIRST(&fleet->waiting));) {
        STAILQ_REMOVE_HEAD(&fleet->waiting, link);
        send_next(member);
    }
}

static void take_reply(void *context, const ClientReply *reply) {
    Member *member = context;
    Region *region = &member->fleet->region;
    Ask *ask = STAILQ_FIRST(&member->asks);
    ask->http_status = reply->http_status;
    ask->etag = reply->etag ? text_of(region, "%s", reply->etag) : NULL;
    const bool failed = client_reply_read(reply, ask->type, ask->region ? ask->region : region, &ask->reply);
    const char *error = failed ? text_of(region, "%s", offramp_error()) : NULL;
    if (reply->status == OFFRAMP_UNAUTHENTICATED && !member->node.key)
        error = "it needs a key: give --key-file, or key_file or key_env in the fleet file";
    if (!reply->http_status) {
        member->is_away = true;
        member->error = error;
    }
    conclude(member, error);
    member->fleet->calls--;
    send_next(member);
    give_turns(member->fleet);
}

Ask *member_ask(Member *member, const Ask *ask) {
    Ask *copy = NEW(&member->fleet->region, Ask, 1);
    *copy = *ask;
    copy->request.is_patient = true;
    if (!copy->request.timeout_ms)
        copy->request.timeout_ms = member->fleet->timeout_ms;
    STAILQ_INSERT_TAIL(&member->asks, copy, link);
    if (!member->is_busy) {
        member->is_busy = true;
        STAILQ_INSERT_TAIL(&member->fleet->waiting, member, link);
        give_turns(member->fleet);
    }
    return copy;
}
