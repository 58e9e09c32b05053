#include "server/store/result_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "server/store/database.h"

// However far the log is over its limit, a commit deletes only this many blocks for each result that it adds.
enum { TRIMMED_BLOCKS_PER_RESULT = 8 };
enum { KEPT_FREE_BYTES = 16000000, LEAST_LOG_BYTES = 1000000 };

static const char schema[] =
    "CREATE TABLE log (identity INT NOT NULL, trimmed_id INT NOT NULL, indexed_id INT NOT NULL,"
    "                  bookmark INT) STRICT;"
    "INSERT INTO log VALUES (random(), 0, 0, NULL);"
    "CREATE TABLE results (id INTEGER PRIMARY KEY, result BLOB NOT NULL) STRICT;"
    "CREATE TABLE marks (source TEXT, label TEXT, block INT, bits INT NOT NULL, earliest REAL NOT NULL,"
    "                    latest REAL NOT NULL, PRIMARY KEY (source, label, block)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX marks_by_block ON marks (block);"
    "CREATE TABLE spans (span INTEGER PRIMARY KEY, earliest REAL NOT NULL, latest REAL NOT NULL) STRICT;";

// Short checkpoints keep replies from waiting long behind one.
enum { CHECKPOINT_PAGES = 500, CHECKPOINT_TRIES = 100 };

static const char tuning[] = "PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4000000;"
                             "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY";

typedef enum {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_EXTENT,
    SQL_SET_EXTENT,
    SQL_ADD_RESULT,
    SQL_NEXT_ID,
    SQL_READ_BLOCK,
    SQL_ADD_MARK,
    SQL_WIDEN_SPAN,
    SQL_TRIM_RESULTS,
    SQL_TRIM_MARKS,
    SQL_TRIM_SPANS,
    SQL_PAGES,
    SQL_FREE_PAGES,
    SQL_PAGE_BYTES,
    SQL_BOOKMARK,
    SQL_SET_BOOKMARK,
    SQL_COUNT
} Sql;

static const char *const sql[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_EXTENT] = EXTENT_SQL,
    [SQL_SET_EXTENT] = "UPDATE log SET trimmed_id = ?, indexed_id = ?",
    [SQL_ADD_RESULT] = "INSERT INTO results VALUES (?, ?)",
    [SQL_NEXT_ID] = "SELECT min(id) FROM results WHERE id >= ?",
    [SQL_READ_BLOCK] = "SELECT result FROM results WHERE id >= ? AND id < ?",
    [SQL_ADD_MARK] = "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?)",
    [SQL_WIDEN_SPAN] = ("INSERT INTO spans VALUES (?1, ?2, ?3) ON CONFLICT DO "
                        "UPDATE SET earliest = min(earliest, ?2), latest = max(latest, ?3)"),
    [SQL_TRIM_RESULTS] = "DELETE FROM results WHERE id < ?",
    [SQL_TRIM_MARKS] = "DELETE FROM marks WHERE block < ?",
    [SQL_TRIM_SPANS] = "DELETE FROM spans WHERE span < ?",
    [SQL_PAGES] = "PRAGMA page_count",
    [SQL_FREE_PAGES] = "PRAGMA freelist_count",
    [SQL_PAGE_BYTES] = "PRAGMA page_size",
    [SQL_BOOKMARK] = "SELECT coalesce(bookmark, -1) FROM log",
    [SQL_SET_BOOKMARK] = "UPDATE log SET bookmark = ?",
};

struct ResultFile {
    sqlite3 *database;
    sqlite3_stmt *statements[SQL_COUNT];
    ResultExtent extent;
    int64_t page_bytes, pages, free_pages;
    int64_t allowed_bytes, most_bytes; // By the operator, and by the disk as well.
    int wal_pages;
};

// ---- Statements

static sqlite3_stmt *bound(ResultFile *file, Sql which, int64_t first) {
    sqlite3_bind_int64(file->statements[which], 1, first);
    return file->statements[which];
}

static OfframpStatus read_number(sqlite3_stmt *query, int64_t *number) {
    sqlite3_step(query);
    *number = sqlite3_column_int64(query, 0);
    return statement_end(query);
}

OfframpStatus extent_read(sqlite3_stmt *query, ResultExtent *extent) {
    sqlite3_step(query);
    *extent = (ResultExtent){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                             sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
    return statement_end(query);
}

// ---- Rows

static void *take_from_region(void *region, size_t size) {
    return region_alloc(region, size, 1);
}

static void keep(void *region, void *memory) {
    (void)region, (void)memory;
}

OfframpStatus result_unpack(sqlite3_stmt *row, Region *region, ApiResult **result) {
    ProtobufCAllocator allocator = {take_from_region, keep, region};
    const void *bytes = sqlite3_column_blob(row, 0);
    *result = offramp__v1__result__unpack(&allocator, (size_t)sqlite3_column_bytes(row, 0), bytes);
    if (!*result || !(*result)->source || !(*result)->received_at)
        return FAIL(OFFRAMP_SYSTEM, "the results log holds a damaged result");
    return OFFRAMP_OK;
}

static OfframpStatus insert(ResultFile *file, const ApiResult *result) {
    uint8_t *packed = malloc(offramp__v1__result__get_packed_size(result));
    if (!packed)
        return FAIL_NO_MEMORY();
    sqlite3_stmt *change = bound(file, SQL_ADD_RESULT, result->id);
    sqlite3_bind_blob64(change, 2, packed, offramp__v1__result__pack(result, packed), free);
    return statement_run(change);
}

// ---- The index

static OfframpStatus write_marks(ResultFile *file, int64_t block, const Mark *marks, size_t count) {
    sqlite3_stmt *change = file->statements[SQL_ADD_MARK];
    for (const Mark *mark = marks; mark < marks + count; mark++) {
        sqlite3_bind_text(change, 1, mark->source, -1, SQLITE_STATIC);
        sqlite3_bind_text(change, 2, mark->label, -1, SQLITE_STATIC);
        sqlite3_bind_int64(change, 3, block);
        sqlite3_bind_int64(change, 4, (int64_t)mark->bits);
        sqlite3_bind_double(change, 5, mark->earliest);
        sqlite3_bind_double(change, 6, mark->latest);
        TRY(statement_run(change));
    }
    return OFFRAMP_OK;
}

static OfframpStatus index_block(ResultFile *file, int64_t block, Region *region) {
    ApiResult *results[BLOCK_IDS];
    int result_count = 0;
    size_t most = 0, count = 0;
    sqlite3_stmt *query = bound(file, SQL_READ_BLOCK, block * BLOCK_IDS);
    sqlite3_bind_int64(query, 2, (block + 1) * BLOCK_IDS);
    // A damaged row must not stop all storing, so it is left out.
    while (sqlite3_step(query) == SQLITE_ROW)
        if (result_unpack(query, region, &results[result_count]) == OFFRAMP_OK)
            most += results[result_count++]->n_detections + 2;
    TRY(statement_end(query));
    Mark *marks = REGION_NEW(region, Mark, most + 1);
    if (!marks)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < result_count; i++)
        count += mark_result(results[i], marks + count);
    count = merge_marks(marks, count);
    TRY(write_marks(file, block, marks, count));
    for (size_t i = 0; i < count; i++)
        marks[i].source = MARK_ANY;
    TRY(write_marks(file, block, marks, merge_marks(marks, count)));

    // The first mark is now that of any source and any label.
    sqlite3_stmt *widen = bound(file, SQL_WIDEN_SPAN, block * BLOCK_IDS / SPAN_IDS);
    sqlite3_bind_double(widen, 2, marks->earliest);
    sqlite3_bind_double(widen, 3, marks->latest);
    return statement_run(widen);
}

// Results that could not be stored leave holes among the ids.
static OfframpStatus find_block(ResultFile *file, int64_t from_id, int64_t *block) {
    TRY(read_number(bound(file, SQL_NEXT_ID, from_id), block));
    *block /= BLOCK_IDS;
    return OFFRAMP_OK;
}

static OfframpStatus index_whole_blocks(ResultFile *file, ResultExtent *extent) {
    while (extent->indexed_id / BLOCK_IDS < extent->last_id / BLOCK_IDS) {
        int64_t block;
        TRY(find_block(file, extent->indexed_id, &block));
        if (block < extent->last_id / BLOCK_IDS) {
            Region region = {0};
            const OfframpStatus status = index_block(file, block++, &region);
            region_free(&region);
            TRY(status);
        }
        extent->indexed_id = block * BLOCK_IDS;
    }
    return OFFRAMP_OK;
}

// ---- The limit

static OfframpStatus count_pages(ResultFile *file) {
    TRY(read_number(file->statements[SQL_PAGES], &file->pages));
    return read_number(file->statements[SQL_FREE_PAGES], &file->free_pages);
}

// A log that filled its disk could never store again, and nor could a setting be changed. So it stops growing
// before that. It does not shrink for others, whose need may pass.
static OfframpStatus fit_to_disk(ResultFile *file) {
    TRY(count_pages(file));
    struct statvfs disk;
    file->most_bytes = file->allowed_bytes;
    if (statvfs(sqlite3_db_filename(file->database, "main"), &disk) != 0 || disk.f_blocks == 0)
        return OFFRAMP_OK;
    const int64_t spare_bytes = MAX((int64_t)(disk.f_bavail * disk.f_frsize) - KEPT_FREE_BYTES, 0);
    file->most_bytes =
        MIN(file->allowed_bytes, MAX(file->pages * file->page_bytes + spare_bytes, LEAST_LOG_BYTES));
    return OFFRAMP_OK;
}

// The newest result always stays, because a restart goes on from its id.
static OfframpStatus trim_block(ResultFile *file, ResultExtent *extent) {
    int64_t block;
    TRY(find_block(file, 0, &block));
    const int64_t first_kept = MIN((block + 1) * BLOCK_IDS, extent->last_id);
    extent->trimmed_id = first_kept - 1;
    TRY(statement_run(bound(file, SQL_TRIM_RESULTS, first_kept)));
    TRY(statement_run(bound(file, SQL_TRIM_MARKS, first_kept / BLOCK_IDS)));
    return statement_run(bound(file, SQL_TRIM_SPANS, first_kept / SPAN_IDS));
}

static OfframpStatus trim(ResultFile *file, ResultExtent *extent, int most_blocks) {
    const int64_t most_pages = file->most_bytes / file->page_bytes;
    TRY(count_pages(file));
    for (; most_blocks > 0 && file->pages - file->free_pages > most_pages; most_blocks--) {
        TRY(trim_block(file, extent));
        TRY(count_pages(file));
    }
    if (file->pages <= most_pages)
        return OFFRAMP_OK;
    char shrink[64];
    snprintf(shrink, sizeof shrink, "PRAGMA incremental_vacuum(%lld)", (long long)(file->pages - most_pages));
    return database_execute(file->database, shrink);
}

// ---- The file

static OfframpStatus add(ResultFile *file, ApiResult *const *results, int count, ResultExtent *extent) {
    TRY(statement_run(file->statements[SQL_BEGIN]));
    for (int i = 0; i < count; i++)
        TRY(insert(file, results[i]));
    extent->last_id = results[count - 1]->id;
    TRY(index_whole_blocks(file, extent));
    TRY(trim(file, extent, count * TRIMMED_BLOCKS_PER_RESULT));
    if (extent->trimmed_id != file->extent.trimmed_id || extent->indexed_id != file->extent.indexed_id) {
        sqlite3_stmt *change = bound(file, SQL_SET_EXTENT, extent->trimmed_id);
        sqlite3_bind_int64(change, 2, extent->indexed_id);
        TRY(statement_run(change));
    }
    return statement_run(file->statements[SQL_COMMIT]);
}

OfframpStatus result_file_add(ResultFile *file, ApiResult *const *results, int count) {
    ResultExtent extent = file->extent;
    const OfframpStatus status = add(file, results, count, &extent);
    if (status == OFFRAMP_OK)
        file->extent = extent;
    else // SQLite may have done this already, and then refuses.
        sqlite3_exec(file->database, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

// This takes the place of SQLite's own hook, which would make a commit wait for the checkpoint.
static int note_wal_size(void *context, sqlite3 *database, const char *name, int pages) {
    (void)database, (void)name;
    ((ResultFile *)context)->wal_pages = pages;
    return SQLITE_OK;
}

// The WAL begins again only once no search that is older than the checkpoint remains, so under searches that
// follow each other it would grow for ever. SQLite's busy handler is no help: it waits for a lock that the
// next search takes over. One that still fails is tried again after the next commit.
void result_file_checkpoint(ResultFile *file) {
    if (file->wal_pages < CHECKPOINT_PAGES)
        return;
    for (int tries = 0; tries < CHECKPOINT_TRIES; tries++) {
        if (sqlite3_wal_checkpoint_v2(file->database, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL) !=
            SQLITE_BUSY)
            break;
        sqlite3_sleep(1);
    }
    file->wal_pages = 0;
    fit_to_disk(file);
}

OfframpStatus result_file_set_bookmark(ResultFile *file, int64_t id) {
    return statement_run(bound(file, SQL_SET_BOOKMARK, id));
}

OfframpStatus result_file_bookmark(ResultFile *file, int64_t *id) {
    TRY(read_number(file->statements[SQL_BOOKMARK], id));
    if (*id < 0 || *id > file->extent.last_id)
        *id = file->extent.last_id;
    return OFFRAMP_OK;
}

static OfframpStatus start(ResultFile *file, const char *folder, bool is_temporary, int64_t most_bytes) {
    if (is_temporary) {
        TRY(database_open_temporary(folder, RESULT_FILE_NAME, schema, &file->database));
    } else {
        TRY(database_open(folder, RESULT_FILE_NAME, schema, &file->database));
        // A commit is then in the kernel's hands, which outlasts the process but not a power cut.
        TRY(database_execute(file->database, "PRAGMA synchronous = NORMAL"));
    }
    TRY(database_execute(file->database, tuning));
    sqlite3_wal_hook(file->database, note_wal_size, file);
    TRY(statements_prepare(file->database, sql, SQL_COUNT, file->statements));
    TRY(read_number(file->statements[SQL_PAGE_BYTES], &file->page_bytes));
    file->allowed_bytes = most_bytes;
    TRY(fit_to_disk(file));
    return extent_read(file->statements[SQL_EXTENT], &file->extent);
}

static void disconnect(ResultFile *file) {
    statements_finalize(file->statements, SQL_COUNT);
    sqlite3_close(file->database);
}

OfframpStatus result_file_open(const char *folder, bool is_temporary, int64_t most_bytes,
                               ResultFile **opened) {
    ResultFile *file = *opened = calloc(1, sizeof *file);
    const OfframpStatus status = file ? start(file, folder, is_temporary, most_bytes) : FAIL_NO_MEMORY();
    if (status != OFFRAMP_SYSTEM || !database_is_damaged(file->database))
        return status;
    // A node must come back by itself, and can detect without its old results.
    LOG_WARNING("the results log is damaged, so it is kept as " RESULT_FILE_NAME
                ".damaged and a new one begins");
    disconnect(file);
    *file = (ResultFile){0};
    TRY(database_set_aside(folder, RESULT_FILE_NAME));
    return start(file, folder, is_temporary, most_bytes);
}

void result_file_close(ResultFile *file) {
    if (!file)
        return;
    disconnect(file);
    free(file);
}

ResultExtent result_file_extent(const ResultFile *file) {
    return file->extent;
}

int64_t result_file_bytes(const ResultFile *file) {
    return (file->pages - file->free_pages) * file->page_bytes;
}

int64_t result_file_most_bytes(const ResultFile *file) {
    return file->most_bytes;
}
