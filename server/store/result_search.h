// Finding results in the log's file, on a connection that only reads.
#ifndef OFFRAMP_SERVER_STORE_RESULT_SEARCH_H
#define OFFRAMP_SERVER_STORE_RESULT_SEARCH_H

#include <math.h>
#include <stdbool.h>

#include "base/status.h"
#include "proto/api.h"

typedef struct {
    const char *source, *label; // NULL for any.
    bool with_objects;
    double since_unix_ms, until_unix_ms; // The first is included, and the second is not.
} ResultFilter;

#define ANY_RESULT ((ResultFilter){.since_unix_ms = -INFINITY, .until_unix_ms = INFINITY})

typedef struct {
    ResultFilter filter;
    int64_t after_id; // Negative to start at the oldest result, and so miss none.
    int64_t through_id;
    int limit;
} ResultQuery;

typedef struct {
    ApiResult **results; // By rising id. Large ones may be fewer than the limit.
    int count;
    int64_t missed;  // The ids after `after_id` that have been trimmed.
    int64_t next_id; // Where to go on from.
    bool is_full;    // More may follow.
} ResultPage;

// Threads take turns with it.
typedef struct ResultSearcher ResultSearcher;

// The file must be open already. Close it even if this fails.
OfframpStatus result_searcher_open(const char *folder, ResultSearcher **opened);
void result_searcher_close(ResultSearcher *searcher);

OfframpStatus result_search(ResultSearcher *searcher, const ResultQuery *query, Region *region,
                            ResultPage *page);

// Gives the id after which the last `limit` matches follow.
OfframpStatus result_search_back(ResultSearcher *searcher, const ResultQuery *query, int64_t *after_id);

#endif
