// Merges the nodes' logs by time, holding one page of each.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "clients/ctl/commands.h"
#include "clients/ctl/cursors.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/output.h"

enum { PAGE_RESULTS = 500, MOST_LAST = 1000 };
// While following. The second is how long the others' results wait for a slow node's, to come in order.
enum { POLL_MS = 250, PATIENCE_MS = 1000, REDISCOVER_MS = 30000, SAVE_MS = 1000 };

typedef struct Merger Merger;

typedef struct {
    Merger *merger;
    Member *member;
    ApiResultsRequest query;
    Region region;
    const ApiResults *page; // NULL once it is printed.
    size_t printed;
    bool is_due;     // It has not been read to its end.
    bool is_refused; // Its node cannot match the filter.
    double asked_at;
} Tail;

struct Merger {
    Session *session;
    ApiResultsRequest filter;
    bool follow, from_now;
    const char *cursor_path;
    json_t *cursors, *failing; // By node.
    bool has_moved;
    Tail *tails;
    int count;
};

static void print_result(const Merger *merger, const char *node, const ApiResult *result) {
    if (merger->session->json) {
        json_auto_t *json = must(message_to_json(&result->base));
        json_object_set_new(json, "fleet_node", json_of_string(node));
        print_json(json);
        return;
    }
    Region region = {0};
    const char *line = text_of(&region, "%s  %-12s  %-12s  %-16s ", result->received_at, node,
                               result->source ? result->source : "-", result->path);
    for (size_t i = 0; i < MIN(result->n_detections, 10); i++)
        line = text_of(&region, "%s%s %s %.2f", line, i ? "," : "", result->detections[i]->label,
                       result->detections[i]->score);
    if (result->n_detections > 10)
        line = text_of(&region, "%s and %zu more", line, result->n_detections - 10);
    print_text(result->n_detections ? line : text_of(&region, "%s -", line));
    region_free(&region);
}

static void finish_page(Tail *tail) {
    Merger *merger = tail->merger;
    json_auto_t *cursor = must(json_string(tail->page->next));
    merger->has_moved |= !json_equal(cursor, json_object_get(merger->cursors, tail->member->name));
    json_object_set(merger->cursors, tail->member->name, cursor);
    tail->page = NULL;
    region_free(&tail->region);
}

static void ask_for_page(Tail *tail, bool resumes);

static void take_page(Member *member, Ask *ask) {
    Tail *tail = ask->context;
    Merger *merger = tail->merger;
    // The old cursor stays until the new log has given one.
    if (ask->http_status == 400 && tail->query.after) {
        complain("%s: its cursor was refused, so its log is read from the start: %s", member->name,
                 ask->error);
        ask_for_page(tail, false);
        return;
    }
    tail->is_refused = ask->http_status == 422;
    tail->page = ask->reply;
    tail->is_due = tail->page && tail->page->more;
    if (!tail->page) {
        if (merger->follow && !json_object_get(merger->failing, member->name))
            complain("%s: %s", member->name, ask->error);
        json_object_set_new(merger->failing, member->name, json_true());
        region_free(&tail->region);
        return;
    }
    json_object_del(merger->failing, member->name);
    if (tail->page->missed && tail->query.after) {
        complain("%s: %lld results left its log before they were read", member->name,
                 (long long)tail->page->missed);
        merger->session->exit_status = EXIT_PARTIAL;
    }
    for (size_t i = 0; i < tail->page->n_results; i++)
        if (!tail->page->results[i]->received_at)
            tail->page->results[i]->received_at = "";
    tail->printed = tail->query.has_last && merger->from_now ? tail->page->n_results : 0;
    if (tail->printed == tail->page->n_results)
        finish_page(tail);
}

static void ask_for_page(Tail *tail, bool resumes) {
    Merger *merger = tail->merger;
    Member *member = tail->member;
    const json_t *cursor = json_object_get(merger->cursors, member->name);
    tail->query = merger->filter;
    tail->query.after = resumes ? (char *)json_string_value(cursor) : NULL;
    tail->query.has_last &= !cursor;
    // Asking for the last result finds the log's end by no clock but the node's. One that comes later than
    // the others has only ours to go by.
    if (merger->from_now && !cursor && !tail->asked_at)
        API_SET(&tail->query, last, 1);
    if (merger->from_now && (cursor || tail->query.has_last))
        tail->query.since = NULL;
    if (!tail->query.has_last)
        API_SET(&tail->query, limit, PAGE_RESULTS);
    tail->asked_at = clock_ms();
    if (!member->is_unfound) {
        member->is_away = false;
        member->error = NULL;
    }
    member_ask(member, &(Ask){{.route = "/v1/results", .query = &tail->query.base},
                              API_TYPE(results),
                              &tail->region,
                              take_page,
                              .context = tail});
}

// Whether its next result may come before those in hand.
static bool is_awaited(const Tail *tail) {
    const Merger *merger = tail->merger;
    if (tail->page || !(tail->member->is_busy || tail->is_due))
        return false;
    return !merger->follow || (!json_object_get(merger->failing, tail->member->name) &&
                               clock_ms() < tail->asked_at + PATIENCE_MS);
}

static const ApiResult *next_of(const Tail *tail) {
    return tail->page->results[tail->printed];
}

static void print_ready(Merger *merger, bool waits) {
    for (;;) {
        Tail *first = NULL;
        for (Tail *tail = merger->tails; tail < merger->tails + merger->count; tail++) {
            if (waits && is_awaited(tail))
                return;
            if (tail->page && (!first || strcmp(next_of(tail)->received_at, next_of(first)->received_at) < 0))
                first = tail;
        }
        if (!first)
            return;
        print_result(merger, first->member->name, next_of(first));
        if (++first->printed == first->page->n_results) {
            first->asked_at = clock_ms();
            finish_page(first);
        }
    }
}

// A cursor moves only past results that have been written.
static OfframpStatus write_out(Merger *merger, bool saves) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL(OFFRAMP_SYSTEM, "cannot write the output");
    if (!saves || !merger->cursor_path || !merger->has_moved)
        return OFFRAMP_OK;
    merger->has_moved = false;
    return cursors_save(merger->cursor_path, merger->cursors);
}

// Returns whether any node has more to give. No new poll begins while results wait for an earlier one.
static bool ask_for_pages(Merger *merger, bool polls) {
    Tail *const end = merger->tails + merger->count;
    for (const Tail *tail = merger->tails; tail < end; tail++)
        polls &= !tail->page;
    bool has_more = false;
    for (Tail *tail = merger->tails; tail < end; tail++) {
        if (!tail->page && !tail->member->is_busy && (tail->is_due || polls))
            ask_for_page(tail, true);
        has_more |= tail->member->is_busy || tail->page;
    }
    return has_more;
}

static bool all_refuse(const Merger *merger) {
    int refused = 0;
    for (int i = 0; i < merger->count; i++)
        refused += merger->tails[i].is_refused;
    return refused > 0 && refused == merger->count;
}

static OfframpStatus merge(Merger *merger, double until) {
    for (double next_poll = 0, next_save = 0; !session_is_stopping();) {
        const double now = clock_ms();
        const bool polls = now >= next_poll, saves = now >= next_save;
        if (polls)
            next_poll = merger->follow ? now + POLL_MS : INFINITY;
        if (saves)
            next_save = now + SAVE_MS;
        if (now >= until || !(ask_for_pages(merger, polls) || merger->follow))
            break;
        client_step(merger->session->client, MIN(next_poll - now, POLL_MS));
        print_ready(merger, true);
        TRY(write_out(merger, saves));
        if (merger->follow && all_refuse(merger))
            return FAIL(OFFRAMP_IMPOSSIBLE, "no node can give such results");
    }
    print_ready(merger, false);
    return write_out(merger, true);
}

static OfframpStatus merge_once(Merger *merger, bool is_first) {
    Session *session = merger->session;
    TRY(session_open(session));
    merger->count = session->fleet.count;
    merger->tails = NEW(&session->fleet.region, Tail, merger->count);
    for (int i = 0; i < merger->count; i++)
        merger->tails[i] = (Tail){merger, &session->fleet.members[i], .asked_at = is_first ? 0 : clock_ms()};
    const OfframpStatus status = merge(merger, merger->follow ? clock_ms() + REDISCOVER_MS : INFINITY);
    // That drops the questions that are still open.
    client_destroy(session->client);
    session->client = NULL;
    for (int i = 0; i < merger->count; i++)
        region_free(&merger->tails[i].region);
    return status;
}

static void read_options(Merger *merger) {
    ApiResultsRequest *filter = &merger->filter;
    bool with_objects = false;
    protobuf_c_message_init(API_TYPE(results_request), filter);
    session_parse(
        merger->session,
        (Option[]){
            {"follow", NULL, "Keep printing new results; alone, start from now", .flag = &merger->follow},
            {"cursor", "FILE", "Go on from where this file says, and keep it up",
             .text = &merger->cursor_path},
            {"last", "N", "With no cursor, start at each node's last N", .integer = &filter->last, .min = 1,
             .max = MOST_LAST},
            {"source", "NAME", "Only this source's", .text = (const char **)&filter->source},
            {"label", "LABEL", "Only those with such an object", .text = (const char **)&filter->label},
            {"with-objects", NULL, "Only those with any object", .flag = &with_objects},
            {"since", "TIME", "Only those from this RFC 3339 time on", .text = (const char **)&filter->since},
            {"until", "TIME", "Only those before it", .text = (const char **)&filter->until},
            {0},
        });
    filter->has_last = filter->last > 0;
    filter->has_with_objects = filter->with_objects = with_objects;
    merger->from_now = merger->follow && !merger->cursor_path && !filter->has_last && !filter->since;
}

OfframpStatus run_results(Session *session) {
    Merger merger = {.session = session};
    read_options(&merger);
    double unused;
    if (merger.filter.since)
        TRY(timestamp_parse(merger.filter.since, &unused));
    if (merger.filter.until)
        TRY(timestamp_parse(merger.filter.until, &unused));
    char now[TIMESTAMP_BYTES];
    timestamp_format(clock_read_ms(CLOCK_REALTIME), now);
    if (merger.from_now)
        merger.filter.since = now;

    json_auto_t *cursors = NULL, *failing = must(json_object());
    if (merger.cursor_path) {
        TRY(cursors_load(merger.cursor_path, &cursors));
        TRY(cursors_save(merger.cursor_path, cursors));
    } else {
        cursors = must(json_object());
    }
    merger.cursors = cursors;
    merger.failing = failing;
    session_catch_signals();
    TRY(merge_once(&merger, true));
    while (merger.follow && !session_is_stopping())
        TRY(merge_once(&merger, false));
    if (merger.follow)
        return OFFRAMP_OK;
    session_conclude(session);
    return session_is_stopping() ? FAIL(OFFRAMP_CANCELLED, "stopped before the end") : OFFRAMP_OK;
}
