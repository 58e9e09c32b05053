// The results log's tables: how results go in, are indexed, and make way for newer ones.
//
// A row of `results` is a packed Result. The index is written once for each block of 64 ids, so most commits
// touch a single page. Results after the last whole block are found by reading them.
#ifndef OFFRAMP_SERVER_STORE_RESULT_FILE_H
#define OFFRAMP_SERVER_STORE_RESULT_FILE_H

#include <sqlite3.h>
#include <stdbool.h>

#include "base/status.h"
#include "server/store/result_marks.h"

#define RESULT_FILE_NAME "results.db"

typedef struct {
    int64_t identity;   // Random, so that cursors tell logs apart.
    int64_t trimmed_id; // The results up to here have been deleted.
    int64_t indexed_id; // Those before here are in `marks`.
    int64_t last_id;
} ResultExtent;

// It belongs to one thread at a time.
typedef struct ResultFile ResultFile;

// Close it even if this fails.
OfframpStatus result_file_open(const char *folder, bool is_temporary, int64_t most_bytes,
                               ResultFile **opened);
void result_file_close(ResultFile *file);

ResultExtent result_file_extent(const ResultFile *file);
int64_t result_file_bytes(const ResultFile *file);

// The limit that it was opened with, or less on a disk that has no room for that.
int64_t result_file_most_bytes(const ResultFile *file);

// Stores all of the results or none. Their ids rise.
OfframpStatus result_file_add(ResultFile *file, ApiResult *const *results, int count);

// It follows each addition, once nobody waits for that. Now and then it waits for the disk.
void result_file_checkpoint(ResultFile *file);

// One id that the file keeps for a reader. Until it has been set, it is the last id.
OfframpStatus result_file_bookmark(ResultFile *file, int64_t *id);
OfframpStatus result_file_set_bookmark(ResultFile *file, int64_t id);

// ---- For the connections that read

#define EXTENT_SQL "SELECT identity, trimmed_id, indexed_id, (SELECT max(id) FROM results) FROM log"
OfframpStatus extent_read(sqlite3_stmt *query, ResultExtent *extent);

// From a row whose first column is `result`.
OfframpStatus result_unpack(sqlite3_stmt *row, Region *region, ApiResult **result);

#endif
