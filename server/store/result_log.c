#include "server/store/result_log.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "server/store/folder.h"

enum { MOST_BATCH = 512, MOST_FOLLOWERS = 256, QUIET_WAKE_MS = 5000, COMPLAINT_GAP_MS = 60000 };

struct ResultLog {
    int64_t most_bytes;
    ResultSearcher *searchers[2];
    pthread_t thread;
    bool has_thread;

    // Only the log's thread uses these.
    int64_t last_given_id;
    double complained_at;

    pthread_mutex_t file_lock;
    ResultFile *file;

    // This one is never held for long, because appending takes it.
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    STAILQ_HEAD(, ResultEntry) waiting;
    int undone;
    double progressed_at;
    bool is_finishing;
    ResultExtent extent;
    int64_t bytes, room_bytes, unstored;
    char failure[200]; // Of the latest commit.

    pthread_mutex_t followers_lock;
    LIST_HEAD(, ResultFollower) followers;
    int follower_count;
    atomic_bool is_finished;
};

// ---- The log's thread

static void tell_followers(ResultLog *log, const ApiResult *unstored) {
    ResultFollower *follower;
    pthread_mutex_lock(&log->followers_lock);
    LIST_FOREACH(follower, &log->followers, link) {
        if (!unstored)
            follower->wake(follower->context);
        else if (follower->take_unstored)
            follower->take_unstored(follower->context, unstored);
    }
    pthread_mutex_unlock(&log->followers_lock);
}

// With the file's lock held.
static void note_outcome(ResultLog *log, OfframpStatus status, int count) {
    pthread_mutex_lock(&log->lock);
    log->extent = result_file_extent(log->file);
    log->bytes = result_file_bytes(log->file);
    log->room_bytes = result_file_most_bytes(log->file);
    log->undone -= count;
    log->progressed_at = clock_ms();
    log->unstored += status == OFFRAMP_OK ? 0 : count;
    snprintf(log->failure, sizeof log->failure, "%s", status == OFFRAMP_OK ? "" : offramp_error());
    pthread_mutex_unlock(&log->lock);
}

static OfframpStatus keep_nothing(void) {
    return FAIL(OFFRAMP_IMPOSSIBLE, "--results-size is 0");
}

static void store(ResultLog *log, ResultEntry *const *entries, int count) {
    ApiResult *results[MOST_BATCH];
    for (int i = 0; i < count; i++) {
        results[i] = entries[i]->result;
        results[i]->id = ++log->last_given_id;
        API_SET(results[i], stored, true);
    }
    pthread_mutex_lock(&log->file_lock);
    const OfframpStatus status =
        log->most_bytes > 0 ? result_file_add(log->file, results, count) : keep_nothing();
    const bool is_stored = status == OFFRAMP_OK;
    note_outcome(log, status, count);
    pthread_mutex_unlock(&log->file_lock);
    if (!is_stored && log->most_bytes > 0 && clock_ms() - log->complained_at >= COMPLAINT_GAP_MS) {
        log->complained_at = clock_ms();
        LOG_ERROR("results are not being stored, and detection goes on: %s", offramp_error());
    }
    for (int i = 0; i < count; i++) {
        results[i]->stored = is_stored;
        if (!is_stored)
            tell_followers(log, results[i]);
        entries[i]->done(entries[i]->context);
    }
}

// A batch is whatever came while the last one was being written. Returns -1 once there will be no more.
static int await_batch(ResultLog *log, ResultEntry **entries) {
    const struct timespec limit = timespec_of_ms(clock_ms() + QUIET_WAKE_MS);
    pthread_mutex_lock(&log->lock);
    while (STAILQ_EMPTY(&log->waiting) && !log->is_finishing &&
           pthread_cond_clockwait(&log->has_news, &log->lock, CLOCK_MONOTONIC, &limit) != ETIMEDOUT)
        continue;
    int count = 0;
    for (; count < MOST_BATCH && !STAILQ_EMPTY(&log->waiting); count++) {
        entries[count] = STAILQ_FIRST(&log->waiting);
        STAILQ_REMOVE_HEAD(&log->waiting, link);
    }
    const bool is_over = count == 0 && log->is_finishing;
    pthread_mutex_unlock(&log->lock);
    return is_over ? -1 : count;
}

static void *write_results(void *argument) {
    ResultLog *log = argument;
    pthread_setname_np(pthread_self(), "results");
    ResultEntry *entries[MOST_BATCH];
    for (int count; (count = await_batch(log, entries)) >= 0;) {
        if (count > 0)
            store(log, entries, count);
        tell_followers(log, NULL);
        pthread_mutex_lock(&log->file_lock);
        result_file_checkpoint(log->file);
        pthread_mutex_unlock(&log->file_lock);
    }
    atomic_store(&log->is_finished, true);
    tell_followers(log, NULL);
    return NULL;
}

// ---- Other threads

void result_log_append(ResultLog *log, ResultEntry *entry) {
    pthread_mutex_lock(&log->lock);
    STAILQ_INSERT_TAIL(&log->waiting, entry, link);
    if (log->undone++ == 0)
        log->progressed_at = clock_ms();
    pthread_mutex_unlock(&log->lock);
    pthread_cond_signal(&log->has_news);
}

double result_log_behind_ms(ResultLog *log) {
    pthread_mutex_lock(&log->lock);
    const double ms = log->undone > 0 ? clock_ms() - log->progressed_at : 0;
    pthread_mutex_unlock(&log->lock);
    return ms;
}

void result_log_finish(ResultLog *log) {
    pthread_mutex_lock(&log->lock);
    log->is_finishing = true;
    pthread_cond_signal(&log->has_news);
    pthread_mutex_unlock(&log->lock);
    if (log->has_thread)
        pthread_join(log->thread, NULL);
    log->has_thread = false;
}

bool result_log_is_finished(ResultLog *log) {
    return atomic_load(&log->is_finished);
}

ResultSearcher *result_log_searcher(ResultLog *log, ResultLane lane) {
    return log->searchers[lane];
}

ResultExtent result_log_extent(ResultLog *log) {
    pthread_mutex_lock(&log->lock);
    const ResultExtent extent = log->extent;
    pthread_mutex_unlock(&log->lock);
    return extent;
}

OfframpStatus result_log_follow(ResultLog *log, ResultFollower *follower) {
    pthread_mutex_lock(&log->followers_lock);
    const bool has_room = log->follower_count < MOST_FOLLOWERS;
    if (has_room) {
        LIST_INSERT_HEAD(&log->followers, follower, link);
        log->follower_count++;
    }
    pthread_mutex_unlock(&log->followers_lock);
    return has_room ? OFFRAMP_OK
                    : FAIL(OFFRAMP_BUSY, "%d clients follow the results, which is the limit", MOST_FOLLOWERS);
}

void result_log_unfollow(ResultLog *log, ResultFollower *follower) {
    pthread_mutex_lock(&log->followers_lock);
    LIST_REMOVE(follower, link);
    log->follower_count--;
    pthread_mutex_unlock(&log->followers_lock);
}

OfframpStatus result_log_bookmark(ResultLog *log, int64_t *id) {
    pthread_mutex_lock(&log->file_lock);
    const OfframpStatus status = result_file_bookmark(log->file, id);
    pthread_mutex_unlock(&log->file_lock);
    return status;
}

OfframpStatus result_log_set_bookmark(ResultLog *log, int64_t id) {
    pthread_mutex_lock(&log->file_lock);
    const OfframpStatus status = result_file_set_bookmark(log->file, id);
    pthread_mutex_unlock(&log->file_lock);
    return status;
}

ApiResultLogStatus *result_log_status(ResultLog *log, Region *region) {
    ApiResultLogStatus *status = API_NEW(region, result_log_status);
    if (!status)
        return NULL;
    pthread_mutex_lock(&log->followers_lock);
    status->followers = log->follower_count;
    pthread_mutex_unlock(&log->followers_lock);
    pthread_mutex_lock(&log->lock);
    status->storing = !*log->failure;
    status->error = status->storing ? NULL : region_string(region, log->failure);
    status->first_id = log->extent.trimmed_id + 1;
    status->last_id = log->extent.last_id;
    status->bytes = log->bytes;
    status->max_bytes = log->room_bytes;
    status->unstored = log->unstored;
    pthread_mutex_unlock(&log->lock);
    return status->storing || status->error ? status : NULL;
}

// ---- Opening and closing

static OfframpStatus connect_to(ResultLog *log, const char *folder, bool is_temporary) {
    TRY(result_file_open(folder, is_temporary, log->most_bytes, &log->file));
    for (int i = 0; i < COUNT_OF(log->searchers); i++)
        TRY(result_searcher_open(folder, &log->searchers[i]));
    return OFFRAMP_OK;
}

// A database in memory has no WAL, so its readers would block its writer. These files lose their names as
// soon as they are open, so not even a crash leaves them behind.
static OfframpStatus connect_to_temporary(ResultLog *log) {
    const char *parent = folder_temporary();
    char folder[PATH_MAX / 2], path[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/offramp-XXXXXX", parent);
    if (!mkdtemp(folder))
        return FAIL(OFFRAMP_SYSTEM, "cannot keep results in %s: %s; give a --state-dir, or set TMPDIR",
                    parent, strerror(errno));
    const OfframpStatus status = connect_to(log, folder, true);
    static const char *const names[] = {RESULT_FILE_NAME, RESULT_FILE_NAME "-wal"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        unlink(path);
    }
    rmdir(folder);
    return status;
}

OfframpStatus result_log_open(const char *folder, int64_t most_bytes, ResultLog **opened) {
    ResultLog *log = *opened = calloc(1, sizeof *log);
    if (!log)
        return FAIL_NO_MEMORY();
    log->most_bytes = most_bytes;
    log->complained_at = -INFINITY;
    pthread_mutex_init(&log->file_lock, NULL);
    pthread_mutex_init(&log->lock, NULL);
    pthread_mutex_init(&log->followers_lock, NULL);
    pthread_cond_init(&log->has_news, NULL);
    STAILQ_INIT(&log->waiting);
    TRY(folder ? connect_to(log, folder, false) : connect_to_temporary(log));
    note_outcome(log, most_bytes > 0 ? OFFRAMP_OK : keep_nothing(), 0);
    log->last_given_id = log->extent.last_id;
    log->has_thread = pthread_create(&log->thread, NULL, write_results, log) == 0;
    return log->has_thread ? OFFRAMP_OK : FAIL(OFFRAMP_SYSTEM, "cannot start the results log's thread");
}

void result_log_close(ResultLog *log) {
    if (!log)
        return;
    result_log_finish(log);
    for (int i = 0; i < COUNT_OF(log->searchers); i++)
        result_searcher_close(log->searchers[i]);
    result_file_close(log->file);
    free(log);
}
