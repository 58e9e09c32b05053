// Every answer that a node gives, in order. One thread commits them in batches, and tells those who follow.
//
// All but opening and closing may be called from any thread.
#ifndef OFFRAMP_SERVER_STORE_RESULT_LOG_H
#define OFFRAMP_SERVER_STORE_RESULT_LOG_H

#include <sys/queue.h>

#include "server/store/result_file.h"
#include "server/store/result_search.h"

typedef struct ResultLog ResultLog;

// With no folder, the log is in a temporary file that has no name. Close it even if this fails.
OfframpStatus result_log_open(const char *folder, int64_t most_bytes, ResultLog **opened);
void result_log_close(ResultLog *log);

// ---- Writing

typedef struct ResultEntry {
    ApiResult *result;
    // Called on the log's thread, once the result has its `id` and `stored`. It must not wait.
    void (*done)(void *context);
    void *context;
    STAILQ_ENTRY(ResultEntry) link;
} ResultEntry;

// It never waits for the disk.
void result_log_append(ResultLog *log, ResultEntry *entry);

// How long entries have waited with none being done. 0 if none waits.
double result_log_behind_ms(ResultLog *log);

// Returns when every entry is done and every follower has been told that no more will come.
void result_log_finish(ResultLog *log);
bool result_log_is_finished(ResultLog *log);

// ---- Reading

// Feeds read on a transport's own thread, so they do not queue behind those who read large pages.
typedef enum { LANE_FEEDS, LANE_PAGES } ResultLane;

ResultSearcher *result_log_searcher(ResultLog *log, ResultLane lane);
ResultExtent result_log_extent(ResultLog *log);

// Both functions are called on the log's thread, and must not wait or call into the log.
typedef struct ResultFollower {
    // After each commit, and every few seconds so that a transport can look for a client that has gone.
    void (*wake)(void *context);
    void (*take_unstored)(void *context, const ApiResult *result); // It may be NULL.
    void *context;
    LIST_ENTRY(ResultFollower) link;
} ResultFollower;

OfframpStatus result_log_follow(ResultLog *log, ResultFollower *follower);
void result_log_unfollow(ResultLog *log, ResultFollower *follower);

// As in result_file.h. These wait for the disk.
OfframpStatus result_log_bookmark(ResultLog *log, int64_t *id);
OfframpStatus result_log_set_bookmark(ResultLog *log, int64_t id);

// NULL if there is no memory.
ApiResultLogStatus *result_log_status(ResultLog *log, Region *region);

#endif
