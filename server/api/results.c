#include "server/api/results.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/timestamp.h"
#include "server/store/result_log.h"

enum { DEFAULT_LIMIT = 100, MOST_RESULTS = 1000, FEED_READ_AHEAD = 32 };

// ---- Requests

static void cursor_format(int64_t identity, int64_t id, char cursor[CURSOR_BYTES]) {
    snprintf(cursor, CURSOR_BYTES, "%016" PRIx64 "-%" PRId64, (uint64_t)identity, id);
}

static OfframpStatus cursor_parse(const char *cursor, const ResultExtent *extent, int64_t *id) {
    const char *dash = strchr(cursor, '-'), *digits = dash ? dash + 1 : cursor;
    char *end, own[CURSOR_BYTES];
    *id = strtoll(digits, &end, 10);
    cursor_format(extent->identity, *id, own);
    if (!isdigit((unsigned char)*digits) || *end || (dash && dash - cursor != strchr(own, '-') - own))
        return FAIL(OFFRAMP_INVALID, "after: \"%.64s\" is neither a cursor nor a result's id", cursor);
    if (dash && strcmp(cursor, own) != 0)
        return FAIL(OFFRAMP_INVALID, "the cursor is from another log: another node's, or one that a restart "
                                     "did not keep; start again without it");
    if (*id > extent->last_id)
        return FAIL(OFFRAMP_INVALID,
                    "the cursor is past this log's last result, which is %" PRId64 "; start again without it",
                    extent->last_id);
    return OFFRAMP_OK;
}

// A form or a script sends a field that it has no value for as an empty one.
static const char *given(const char *text) {
    return text && *text ? text : NULL;
}

static OfframpStatus read_time(const char *name, const char *text, double *unix_ms) {
    if (given(text) && timestamp_parse(text, unix_ms) != OFFRAMP_OK)
        return FAIL(OFFRAMP_INVALID, "%s: %s", name, offramp_error());
    return OFFRAMP_OK;
}

static OfframpStatus check_count(const char *name, int count) {
    if (count < 1 || count > MOST_RESULTS)
        return FAIL(OFFRAMP_IMPOSSIBLE, "%s must be from 1 to %d, not %d", name, MOST_RESULTS, count);
    return OFFRAMP_OK;
}

// The log may still hold a label from a model that has gone.
static OfframpStatus read_label(Node *node, ResultSearcher *searcher, const char *label, Region *region,
                                const char **spelling) {
    const OfframpStatus status = node_find_label(node, label, region, spelling);
    if (status == OFFRAMP_OK && strcmp(*spelling, label) == 0)
        return OFFRAMP_OK;
    ResultQuery query = {ANY_RESULT, .after_id = -1, .through_id = INT64_MAX, .limit = 1};
    query.filter.label = label;
    ResultPage page;
    TRY(result_search(searcher, &query, region, &page));
    if (page.count == 0)
        return status;
    *spelling = region_string(region, label);
    return *spelling ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

// `after_id` is negative if the request does not say where to start.
static OfframpStatus read_request(Node *node, ResultSearcher *searcher, const ResultExtent *extent,
                                  const ApiResultsRequest *request, Region *region, ResultQuery *query) {
    *query = (ResultQuery){ANY_RESULT, .after_id = -1, .through_id = extent->last_id};
    query->filter.source = given(request->source);
    if (given(request->label))
        TRY(read_label(node, searcher, request->label, region, &query->filter.label));
    query->filter.with_objects = API_GET(request, with_objects, false);
    TRY(read_time("since", request->since, &query->filter.since_unix_ms));
    TRY(read_time("until", request->until, &query->filter.until_unix_ms));
    if (request->has_last)
        TRY(check_count("last", request->last));
    if (given(request->after))
        return cursor_parse(request->after, extent, &query->after_id);
    query->limit = request->last;
    return request->has_last ? result_search_back(searcher, query, &query->after_id) : OFFRAMP_OK;
}

// ---- Pages

OfframpStatus list_results(ApiCall *call) {
    const ApiResultsRequest *request = call->request;
    Region *region = call->frame.region;
    ResultLog *log = node_results(call->node);
    ResultSearcher *searcher = result_log_searcher(log, LANE_PAGES);
    const ResultExtent extent = result_log_extent(log);
    ResultQuery query;
    TRY(read_request(call->node, searcher, &extent, request, region, &query));
    query.limit = API_GET(request, limit, API_GET(request, last, DEFAULT_LIMIT));
    TRY(check_count("limit", query.limit));
    ResultPage page;
    TRY(result_search(searcher, &query, region, &page));

    ApiResults *reply = call->reply = API_NEW(region, results);
    char *next = REGION_NEW(region, char, CURSOR_BYTES);
    if (!reply || !next)
        return FAIL_NO_MEMORY();
    cursor_format(extent.identity, page.next_id, next);
    reply->results = page.results;
    reply->n_results = (size_t)page.count;
    reply->next = next;
    reply->more = page.is_full && page.next_id < extent.last_id;
    reply->missed = page.missed;
    return OFFRAMP_OK;
}

// ---- Feeds

struct ResultFeed {
    ResultLog *log;
    int64_t identity;
    ResultFollower follower;
    ResultQuery query; // Of the next page.
    Region own;        // The feed and its filter.
    Region page_region;
    ResultPage page;
    int given_count; // Of the page's results.
    int64_t position;
    bool has_begun;
    ApiResultEvent event;
    char cursor[CURSOR_BYTES];
};

static OfframpStatus start_feed(ResultFeed *feed, Node *node, const ApiResultsRequest *request) {
    if (request->has_limit)
        return FAIL(OFFRAMP_INVALID, "limit is for pages of results; last=N starts at the Nth newest");
    const ResultExtent extent = result_log_extent(feed->log);
    ResultQuery *query = &feed->query;
    TRY(read_request(node, result_log_searcher(feed->log, LANE_FEEDS), &extent, request, &feed->own, query));
    if (query->filter.source && !(query->filter.source = region_string(&feed->own, request->source)))
        return FAIL_NO_MEMORY();
    feed->identity = extent.identity;
    if (query->after_id < 0 && feed->follower.wake && !given(request->since))
        query->after_id = extent.last_id;
    feed->position = query->after_id < 0 ? extent.trimmed_id : query->after_id;
    query->limit = FEED_READ_AHEAD;
    return feed->follower.wake ? result_log_follow(feed->log, &feed->follower) : OFFRAMP_OK;
}

OfframpStatus result_feed_open(Node *node, const ApiResultsRequest *request, void (*wake)(void *context),
                               void *context, ResultFeed **opened) {
    Region region = {0};
    ResultFeed *feed = REGION_NEW(&region, ResultFeed, 1);
    if (!feed)
        return FAIL_NO_MEMORY();
    feed->own = region;
    feed->log = node_results(node);
    feed->follower = (ResultFollower){.wake = wake, .context = context};
    const OfframpStatus status = start_feed(feed, node, request);
    if (status == OFFRAMP_OK) {
        *opened = feed;
    } else {
        feed->follower.wake = NULL;
        result_feed_close(feed);
    }
    return status;
}

void result_feed_close(ResultFeed *feed) {
    if (!feed)
        return;
    if (feed->follower.wake)
        result_log_unfollow(feed->log, &feed->follower);
    region_free(&feed->page_region);
    Region region = feed->own;
    region_free(&region);
}

static OfframpStatus read_ahead(ResultFeed *feed) {
    region_free(&feed->page_region);
    feed->page = (ResultPage){.next_id = feed->position};
    feed->given_count = 0;
    if (feed->follower.wake)
        feed->query.through_id = result_log_extent(feed->log).last_id;
    if (feed->position < feed->query.through_id)
        TRY(result_search(result_log_searcher(feed->log, LANE_FEEDS), &feed->query, &feed->page_region,
                          &feed->page));
    feed->query.after_id = feed->page.next_id;
    return OFFRAMP_OK;
}

OfframpStatus result_feed_next(ResultFeed *feed, ApiResultEvent **event) {
    // It is read first, so that a feed ends only after the last result.
    const bool is_finished = feed->follower.wake && result_log_is_finished(feed->log);
    ResultPage *page = &feed->page;
    if (feed->given_count == page->count) {
        if (feed->has_begun)
            feed->position = page->next_id;
        TRY(read_ahead(feed));
    }
    *event = &feed->event;
    feed->event = (ApiResultEvent)OFFRAMP__V1__RESULT_EVENT__INIT;
    if (page->missed > 0) {
        API_SET(*event, missed, page->missed);
        feed->position += page->missed;
        page->missed = 0;
    } else if (feed->has_begun && feed->given_count < page->count) {
        feed->event.result = page->results[feed->given_count++];
        feed->position = feed->event.result->id;
    } else if (feed->has_begun) {
        *event = NULL;
        feed->position = page->next_id;
        return is_finished ? FAIL(OFFRAMP_BUSY, "the node is stopping") : OFFRAMP_OK;
    }
    feed->has_begun = true;
    result_feed_position(feed, feed->event.cursor = feed->cursor);
    return OFFRAMP_OK;
}

void result_feed_position(const ResultFeed *feed, char cursor[CURSOR_BYTES]) {
    cursor_format(feed->identity, feed->position, cursor);
}

void result_feed_end(const ResultFeed *feed, char cursor[CURSOR_BYTES]) {
    cursor_format(feed->identity, feed->query.through_id, cursor);
}

static void wake_call(void *context) {
    ApiCall *call = context;
    call->wake(call);
}

OfframpStatus follow_results(ApiCall *call) {
    return result_feed_open(call->node, call->request, wake_call, call, (ResultFeed **)&call->feed);
}

OfframpStatus follow_results_next(ApiCall *call, Region *region, ProtobufCMessage **reply) {
    (void)region;
    return result_feed_next(call->feed, (ApiResultEvent **)reply);
}

void follow_results_end(ApiCall *call) {
    result_feed_close(call->feed);
}
