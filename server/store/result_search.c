#include "server/store/result_search.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "server/store/database.h"
#include "server/store/result_file.h"

// Packed. It bounds a page's memory, and the time that a transport takes to write it out.
enum { MOST_PAGE_BYTES = 512 * 1024 };

// Each of the last two is followed by its twin that goes backwards.
typedef enum {
    SQL_BEGIN,
    SQL_END,
    SQL_EXTENT,
    SQL_SPANS,
    SQL_RESULT,
    SQL_MARKS,
    SQL_TAIL = SQL_MARKS + 2
} Sql;
enum { SQL_COUNT = SQL_TAIL + 2 };

#define IN_TIME "latest >= ?3 AND earliest < ?4"
#define MARKS                                                                                                \
    "SELECT block, bits FROM marks WHERE source = ?5 AND label = ?6 AND block BETWEEN ?1 AND ?2 AND "
#define TAIL "SELECT result FROM results WHERE id BETWEEN ?1 AND ?2 ORDER BY id"

static const char *const sql[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN",
    [SQL_END] = "ROLLBACK",
    [SQL_EXTENT] = EXTENT_SQL,
    [SQL_SPANS] = ("SELECT min(span), max(span) FROM spans WHERE span BETWEEN ?1 AND ?2 AND " IN_TIME),
    [SQL_RESULT] = "SELECT result FROM results WHERE id = ?",
    [SQL_MARKS] = (MARKS IN_TIME " ORDER BY block"),
    [SQL_MARKS + 1] = (MARKS IN_TIME " ORDER BY block DESC"),
    [SQL_TAIL] = TAIL,
    [SQL_TAIL + 1] = (TAIL " DESC"),
};

struct ResultSearcher {
    pthread_mutex_t lock;
    sqlite3 *database;
    sqlite3_stmt *statements[SQL_COUNT];
};

typedef struct {
    sqlite3_stmt **statements;
    const ResultQuery *query;
    bool is_backwards; // It then keeps no results.
    Region *region;
    ResultPage *page;
    int64_t bytes;
} Walk;

static bool has_times(const ResultFilter *filter) {
    return isfinite(filter->since_unix_ms) || isfinite(filter->until_unix_ms);
}

static bool matches(const ResultFilter *filter, const ApiResult *result) {
    bool has_label = !filter->label;
    for (size_t i = 0; !has_label && i < result->n_detections; i++)
        has_label = strcmp(result->detections[i]->label, filter->label) == 0;
    if (!has_label || (filter->with_objects && result->n_detections == 0) ||
        (filter->source && strcmp(result->source, filter->source) != 0))
        return false;
    const double unix_ms = has_times(filter) ? result_unix_ms(result) : 0;
    return unix_ms >= filter->since_unix_ms && unix_ms < filter->until_unix_ms;
}

static OfframpStatus consider(Walk *walk, sqlite3_stmt *row) {
    ResultPage *page = walk->page;
    ApiResult *result;
    if (walk->is_backwards)
        region_free(walk->region);
    TRY(result_unpack(row, walk->region, &result));
    if (!matches(&walk->query->filter, result))
        return OFFRAMP_OK;
    if (!walk->is_backwards) {
        page->results[page->count] = result;
        walk->bytes += sqlite3_column_bytes(row, 0);
    }
    page->is_full = ++page->count == walk->query->limit || walk->bytes >= MOST_PAGE_BYTES;
    if (page->is_full)
        page->next_id = result->id;
    return OFFRAMP_OK;
}

static OfframpStatus consider_rows(Walk *walk, sqlite3_stmt *rows) {
    OfframpStatus status = OFFRAMP_OK;
    while (status == OFFRAMP_OK && !walk->page->is_full && sqlite3_step(rows) == SQLITE_ROW)
        status = consider(walk, rows);
    TRY(statement_end(rows));
    return status;
}

static sqlite3_stmt *between(const Walk *walk, int which, int64_t first, int64_t last) {
    sqlite3_stmt *statement = walk->statements[which];
    sqlite3_bind_int64(statement, 1, first);
    sqlite3_bind_int64(statement, 2, last);
    if (which < SQL_TAIL) {
        sqlite3_bind_double(statement, 3, walk->query->filter.since_unix_ms);
        sqlite3_bind_double(statement, 4, walk->query->filter.until_unix_ms);
    }
    return statement;
}

static OfframpStatus walk_block(Walk *walk, int64_t block, uint64_t bits, int64_t first, int64_t last) {
    while (bits && !walk->page->is_full) {
        const int bit = walk->is_backwards ? BLOCK_IDS - 1 - __builtin_clzll(bits) : __builtin_ctzll(bits);
        const int64_t id = block * BLOCK_IDS + bit;
        bits &= ~(1ULL << bit);
        if (id >= first && id <= last) {
            sqlite3_bind_int64(walk->statements[SQL_RESULT], 1, id);
            TRY(consider_rows(walk, walk->statements[SQL_RESULT]));
        }
    }
    return OFFRAMP_OK;
}

// With no span in time, both columns are NULL and read as 0, which leaves one span to look at in vain.
static OfframpStatus narrow_by_time(const Walk *walk, int64_t *first, int64_t *last) {
    sqlite3_stmt *spans = between(walk, SQL_SPANS, *first / SPAN_IDS, *last / SPAN_IDS);
    sqlite3_step(spans);
    const int64_t first_span = sqlite3_column_int64(spans, 0), last_span = sqlite3_column_int64(spans, 1);
    *first = MAX(*first, first_span * SPAN_IDS);
    *last = MIN(*last, (last_span + 1) * SPAN_IDS - 1);
    return statement_end(spans);
}

static OfframpStatus walk_index(Walk *walk, int64_t first, int64_t last) {
    const ResultFilter *filter = &walk->query->filter;
    if (first > last || walk->page->is_full)
        return OFFRAMP_OK;
    if (has_times(filter))
        TRY(narrow_by_time(walk, &first, &last));
    const char *any_label = filter->with_objects ? MARK_SOME_LABEL : MARK_ANY;
    sqlite3_stmt *marks = between(walk, SQL_MARKS + walk->is_backwards, first / BLOCK_IDS, last / BLOCK_IDS);
    sqlite3_bind_text(marks, 5, filter->source ? filter->source : MARK_ANY, -1, SQLITE_STATIC);
    sqlite3_bind_text(marks, 6, filter->label ? filter->label : any_label, -1, SQLITE_STATIC);
    OfframpStatus status = OFFRAMP_OK;
    while (status == OFFRAMP_OK && !walk->page->is_full && sqlite3_step(marks) == SQLITE_ROW)
        status = walk_block(walk, sqlite3_column_int64(marks, 0), (uint64_t)sqlite3_column_int64(marks, 1),
                            first, last);
    TRY(statement_end(marks));
    return status;
}

static OfframpStatus walk_log(Walk *walk) {
    const ResultQuery *query = walk->query;
    ResultExtent extent;
    TRY(statement_run(walk->statements[SQL_BEGIN]));
    TRY(extent_read(walk->statements[SQL_EXTENT], &extent));
    const int64_t first = MAX(query->after_id, extent.trimmed_id) + 1;
    const int64_t last = MIN(query->through_id, extent.last_id);
    if (query->after_id >= 0)
        walk->page->missed = MAX(MIN(extent.trimmed_id, last) - query->after_id, 0);
    walk->page->next_id = walk->is_backwards ? first : MAX(last, query->after_id);
    sqlite3_stmt *tail = between(walk, SQL_TAIL + walk->is_backwards, MAX(first, extent.indexed_id), last);
    if (walk->is_backwards)
        TRY(consider_rows(walk, tail));
    TRY(walk_index(walk, first, MIN(last, extent.indexed_id - 1)));
    return walk->is_backwards ? OFFRAMP_OK : consider_rows(walk, tail);
}

static OfframpStatus search(ResultSearcher *searcher, Walk *walk) {
    walk->statements = searcher->statements;
    pthread_mutex_lock(&searcher->lock);
    const OfframpStatus status = walk_log(walk);
    sqlite3_step(searcher->statements[SQL_END]);
    sqlite3_reset(searcher->statements[SQL_END]);
    pthread_mutex_unlock(&searcher->lock);
    return status;
}

OfframpStatus result_search(ResultSearcher *searcher, const ResultQuery *query, Region *region,
                            ResultPage *page) {
    *page = (ResultPage){.results = REGION_NEW(region, ApiResult *, query->limit)};
    if (!page->results)
        return FAIL_NO_MEMORY();
    return search(searcher, &(Walk){.query = query, .region = region, .page = page});
}

OfframpStatus result_search_back(ResultSearcher *searcher, const ResultQuery *query, int64_t *after_id) {
    Region region = {0};
    ResultPage page = {0};
    const OfframpStatus status =
        search(searcher, &(Walk){.query = query, .is_backwards = true, .region = &region, .page = &page});
    region_free(&region);
    *after_id = page.next_id - 1;
    return status;
}

OfframpStatus result_searcher_open(const char *folder, ResultSearcher **opened) {
    ResultSearcher *searcher = *opened = calloc(1, sizeof *searcher);
    if (!searcher)
        return FAIL_NO_MEMORY();
    pthread_mutex_init(&searcher->lock, NULL);
    TRY(database_open(folder, RESULT_FILE_NAME, NULL, &searcher->database));
    TRY(database_execute(searcher->database, "PRAGMA query_only = ON; PRAGMA cache_size = -512"));
    return statements_prepare(searcher->database, sql, SQL_COUNT, searcher->statements);
}

void result_searcher_close(ResultSearcher *searcher) {
    if (!searcher)
        return;
    statements_finalize(searcher->statements, SQL_COUNT);
    sqlite3_close(searcher->database);
    free(searcher);
}
