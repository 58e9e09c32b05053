// The index against a plain scan, through holes in the ids, a clock that jumps, and trimming. And the
// write-ahead log under searches that never pause.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/store/result_file.h"
#include "server/store/result_search.h"

enum { RESULTS = 20000, LIMIT_BYTES = 1500000, NAMES = 5, MOST_LIMIT = 150, QUERIES_PER_BATCH = 8 };

// Later names are rarer, and the last is never used.
static char *const sources[NAMES] = {"a", "b", "*", "%", "absent"};
static char *const labels[NAMES] = {"person", "*", "a", "cat", "absent"};

typedef struct {
    int64_t id;
    double unix_ms;
    int source;
    unsigned labels;
} Fact;

static Fact facts[RESULTS];

static int skewed(void) {
    int choice = 0;
    while (choice < NAMES - 2 && random() % 8 == 0)
        choice++;
    return choice;
}

static ApiResult *make_result(Fact *fact, const Fact *previous, Region *region) {
    const double jump_ms = random() % 3000 == 0 ? (double)(random() % 2000000 - 1000000) : 0;
    *fact = (Fact){previous->id + 1 + (random() % 1000 == 0 ? random() % 5000 : 0),
                   previous->unix_ms + (double)(random() % 100 - 20) + jump_ms, skewed(), 0};
    ApiResult *result = API_NEW(region, result);
    result->id = fact->id;
    result->source = sources[fact->source];
    result->path = result->reason = "";
    result->cost = API_NEW(region, cost);
    result->cost->energy_source = "";
    result->received_at = REGION_NEW(region, char, TIMESTAMP_BYTES);
    timestamp_format(fact->unix_ms, result->received_at);
    result->n_detections = (size_t)(random() % 3);
    result->detections = API_NEW_LIST(region, detection, result->n_detections);
    for (size_t i = 0; i < result->n_detections; i++) {
        const int label = skewed();
        fact->labels |= 1U << label;
        result->detections[i]->label = labels[label];
        result->detections[i]->box = API_NEW(region, box);
    }
    return result;
}

static double some_time(int count, double if_unset) {
    return random() % 3 ? if_unset : facts[random() % count].unix_ms;
}

static void check_a_query(ResultSearcher *searcher, int count, int64_t trimmed_id) {
    const int source = (int)(random() % (2 * NAMES)), label = (int)(random() % (2 * NAMES));
    const ResultQuery query = {{source < NAMES ? sources[source] : NULL, label < NAMES ? labels[label] : NULL,
                                random() % 4 == 0, some_time(count, -INFINITY), some_time(count, INFINITY)},
                               random() % 3 ? facts[random() % count].id : -1,
                               facts[count - 1 - (random() % 4 ? 0 : random() % count)].id,
                               1 + (int)(random() % MOST_LIMIT)};
    static int64_t expected[RESULTS];
    int matches = 0;
    for (const Fact *fact = facts; fact < facts + count; fact++)
        if (fact->id > MAX(query.after_id, trimmed_id) && fact->id <= query.through_id &&
            (source >= NAMES || fact->source == source) && (label >= NAMES || fact->labels >> label & 1) &&
            (fact->labels || !query.filter.with_objects) && fact->unix_ms >= query.filter.since_unix_ms &&
            fact->unix_ms < query.filter.until_unix_ms)
            expected[matches++] = fact->id;

    Region region = {0};
    ResultPage page;
    assert_int_equal(result_search(searcher, &query, &region, &page), OFFRAMP_OK);
    assert_int_equal(page.count, MIN(matches, query.limit));
    for (int i = 0; i < page.count; i++)
        assert_int_equal(page.results[i]->id, expected[i]);
    assert_int_equal(page.next_id, matches >= query.limit ? expected[query.limit - 1]
                                                          : MAX(query.through_id, query.after_id));
    assert_int_equal(page.missed > 0,
                     query.after_id >= 0 && query.after_id < MIN(trimmed_id, query.through_id));
    region_free(&region);

    int64_t after_id;
    assert_int_equal(result_search_back(searcher, &query, &after_id), OFFRAMP_OK);
    assert_int_equal(after_id, matches >= query.limit ? expected[matches - query.limit] - 1
                                                      : MAX(query.after_id, trimmed_id));
}

typedef struct {
    char folder[sizeof P_tmpdir "/offramp-test-XXXXXX"];
    ResultFile *file;
    ResultSearcher *searcher;
    atomic_bool is_over;
} Log;

static int open_log(void **state) {
    static Log log;
    log = (Log){.folder = P_tmpdir "/offramp-test-XXXXXX"};
    *state = &log;
    return !mkdtemp(log.folder) || result_file_open(log.folder, true, LIMIT_BYTES, &log.file) != OFFRAMP_OK ||
           result_searcher_open(log.folder, &log.searcher) != OFFRAMP_OK;
}

static int close_log(void **state) {
    const Log *log = *state;
    result_searcher_close(log->searcher);
    result_file_close(log->file);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" RESULT_FILE_NAME, log->folder);
    return unlink(path) | rmdir(log->folder);
}

static void a_search_finds_what_a_scan_does(void **state) {
    ResultFile *file = ((Log *)*state)->file;
    ResultSearcher *searcher = ((Log *)*state)->searcher;
    srandom(1);
    const Fact start = {.unix_ms = 1.8e12};
    for (int count = 0; count < RESULTS;) {
        Region region = {0};
        ApiResult *batch[200];
        const int wanted = 1 + (int)(random() % (random() % 2 ? 3 : COUNT_OF(batch)));
        const int size = MIN(wanted, RESULTS - count);
        int i = 0;
        do {
            batch[i] = make_result(&facts[count], count ? &facts[count - 1] : &start, &region);
            count++;
        } while (++i < size);
        assert_int_equal(result_file_add(file, batch, size), OFFRAMP_OK);
        result_file_checkpoint(file);
        region_free(&region);
        assert_in_range(result_file_bytes(file), 1, LIMIT_BYTES);
        for (int query = 0; query < QUERIES_PER_BATCH; query++)
            check_a_query(searcher, count, result_file_extent(file).trimmed_id);
    }
    assert_in_range(result_file_extent(file).trimmed_id, SPAN_IDS, facts[RESULTS - 2 * SPAN_IDS].id);
}

static void *search_until_over(void *argument) {
    Log *log = argument;
    while (!atomic_load(&log->is_over)) {
        Region region = {0};
        result_search(log->searcher, &(ResultQuery){ANY_RESULT, -1, INT64_MAX, 1000}, &region,
                      &(ResultPage){0});
        region_free(&region);
    }
    return NULL;
}

static void searches_without_pause_do_not_grow_the_wal(void **state) {
    Log *log = *state;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" RESULT_FILE_NAME "-wal", log->folder);
    pthread_t readers[2];
    for (int i = 0; i < COUNT_OF(readers); i++)
        assert_int_equal(pthread_create(&readers[i], NULL, search_until_over, log), 0);
    off_t largest = 0;
    Fact fact = {.unix_ms = 1.8e12};
    for (int count = 0; count < 5000; count++) {
        Region region = {0};
        const Fact previous = fact;
        assert_int_equal(
            result_file_add(log->file, (ApiResult *[]){make_result(&fact, &previous, &region)}, 1),
            OFFRAMP_OK);
        result_file_checkpoint(log->file);
        region_free(&region);
        struct stat wal;
        assert_int_equal(stat(path, &wal), 0);
        largest = MAX(largest, wal.st_size);
    }
    atomic_store(&log->is_over, true);
    for (int i = 0; i < COUNT_OF(readers); i++)
        pthread_join(readers[i], NULL);
    assert_in_range(largest, 1, 3000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_search_finds_what_a_scan_does, open_log, close_log),
        cmocka_unit_test_setup_teardown(searches_without_pause_do_not_grow_the_wal, open_log, close_log)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
