#include "clients/ctl/apply/budgets.h"

#include "clients/ctl/memory.h"

ApiBudget wanted_budget(const Site *site) {
    if (site->member->entry->budget)
        return *site->member->entry->budget;
    ApiBudget budget = *(const ApiBudget *)site->budget->reply;
    budget.has_max_watts &= !budget.share;
    budget.share = NULL;
    return budget;
}

Ask budget_write(const Site *site, const ApiBudget *budget, const char *etag) {
    json_auto_t *whole = must(message_to_json(&budget->base));
    // A budget that the file does not give may have fields that only a newer node knows.
    json_auto_t *patch = must(json_pack("{s:O?, s:O?}", "max_watts", json_object_get(whole, "max_watts"),
                                        "share", json_object_get(whole, "share")));
    const bool replaces = site->member->entry->budget;
    return (Ask){{replaces ? "PUT" : "PATCH", "/v1/budget", .if_match = etag,
                  .json = text_of_json(site->round->region, replaces ? whole : patch)},
                 .type = API_TYPE(budget)};
}

static Change *change_budget(Site *site, const char *setting, const ApiBudget *held, const ApiBudget *wanted,
                             const Ask *write) {
    json_auto_t *from = json_as_stored(&held->base), *to = json_as_stored(&wanted->base);
    return json_equal(from, to) ? NULL
                                : site_change(site, setting, json_incref(from), json_incref(to), write);
}

Change *change_node_budget(Site *site, const ApiBudget *budget) {
    const Ask write = budget_write(site, budget, site->budget->etag);
    return change_budget(site, "budget", site->budget->reply, budget, &write);
}

void apply_node_budget(Site *site) {
    const ApiBudget budget = wanted_budget(site);
    change_node_budget(site, &budget);
}

typedef struct {
    Site *site;
    const ApiBudget *budget;
} SourceWish;

static void take_source_budget(Member *member, Ask *read) {
    const SourceWish *wish = read->context;
    if (!read->reply)
        return;
    Region *region = &member->fleet->region;
    Ask write = {read->request, .type = read->type};
    write.request.method = "PUT";
    write.request.if_match = read->etag;
    write.request.json = text_of_message(region, &wish->budget->base);
    change_budget(wish->site, text_of(region, "source %s", read->request.name), read->reply, wish->budget,
                  &write);
}

void apply_source_budget(Site *site, const char *source, const ApiBudget *budget) {
    SourceWish *wish = NEW(site->round->region, SourceWish, 1);
    *wish = (SourceWish){site, budget};
    member_ask(site->member, &(Ask){{.route = "/v1/sources/", .name = source, .suffix = "/budget"},
                                    API_TYPE(budget),
                                    .then = take_source_budget,
                                    .context = wish});
}
