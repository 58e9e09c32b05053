#include "server/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { FORMAT_VERSION = 1 };

OfframpStatus database_check(sqlite3 *database, int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return OFFRAMP_OK;
    const char *path = database ? sqlite3_db_filename(database, "main") : NULL;
    return FAIL(OFFRAMP_SYSTEM, "%s: %s%s", path && *path ? path : "the node's state",
                sqlite3_errmsg(database), database_is_damaged(database) ? "; " DAMAGE_REMEDY : "");
}

// Our statements are fixed, so one that SQLite cannot make sense of has met a damaged schema.
bool database_is_damaged(sqlite3 *database) {
    const int code = sqlite3_errcode(database);
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
}

OfframpStatus database_set_aside(const char *folder, const char *name) {
    static const char *const endings[] = {"-wal", ""};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        char from[PATH_MAX], to[PATH_MAX];
        snprintf(from, sizeof from, "%s/%s%s", folder, name, endings[i]);
        snprintf(to, sizeof to, "%s/%s.damaged%s", folder, name, endings[i]);
        unlink(to);
        if (rename(from, to) != 0 && errno != ENOENT)
            return FAIL(OFFRAMP_SYSTEM, "cannot set the damaged %s aside: %m", from);
    }
    return OFFRAMP_OK;
}

OfframpStatus database_execute(sqlite3 *database, const char *sql) {
    return database_check(database, sqlite3_exec(database, sql, NULL, NULL, NULL));
}

OfframpStatus database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement) {
    return database_check(database, sqlite3_prepare_v2(database, sql, -1, statement, NULL));
}

// SQLite would let everyone read a new file, and it may hold cameras' passwords.
static OfframpStatus create_private(const char *path) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno == EEXIST ? OFFRAMP_OK : FAIL(OFFRAMP_SYSTEM, "cannot make %s: %m", path);
    close(file);
    return OFFRAMP_OK;
}

static OfframpStatus create_tables(sqlite3 *database, const char *schema) {
    char stamp[64];
    snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d; COMMIT", FORMAT_VERSION);
    TRY(database_execute(database, "PRAGMA auto_vacuum = INCREMENTAL; BEGIN"));
    TRY(database_execute(database, schema));
    return database_execute(database, stamp);
}

static OfframpStatus open_file(const char *folder, const char *name, const char *schema, const char *syncing,
                               sqlite3 **database) {
    char path[PATH_MAX] = ":memory:";
    *database = NULL;
    if (folder) {
        // SQLite would take a relative path that begins with "file:" for a URI.
        snprintf(path, sizeof path, "%s%s/%s", *folder == '/' ? "" : "./", folder, name);
        TRY(create_private(path));
    }
    // This VFS keeps WAL's index in memory, so a full disk cannot keep a file from opening.
    if (sqlite3_open_v2(path, database, SQLITE_OPEN_READWRITE, "unix-excl") != SQLITE_OK)
        return FAIL(OFFRAMP_SYSTEM, "%s: %s", path, sqlite3_errmsg(*database));
    sqlite3_stmt *query;
    TRY(database_prepare(*database, "PRAGMA user_version", &query));
    const int version = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    TRY(database_check(*database, sqlite3_finalize(query)));
    if (version > FORMAT_VERSION)
        return FAIL(OFFRAMP_UNSUPPORTED,
                    "%s has format %d, and this Offramp reads format %d; upgrade it, or use another "
                    "--state-dir",
                    path, version, FORMAT_VERSION);
    TRY(database_execute(*database, syncing));
    if (version == 0)
        TRY(create_tables(*database, schema));
    return database_execute(*database, "PRAGMA journal_mode = WAL");
}

OfframpStatus database_open(const char *folder, const char *name, const char *schema, sqlite3 **database) {
    return open_file(folder, name, schema, "PRAGMA synchronous = FULL", database);
}

OfframpStatus database_open_temporary(const char *folder, const char *name, const char *schema,
                                      sqlite3 **database) {
    return open_file(folder, name, schema, "PRAGMA synchronous = OFF", database);
}

OfframpStatus statements_prepare(sqlite3 *database, const char *const *texts, int count,
                                 sqlite3_stmt **statements) {
    for (int i = 0; i < count; i++)
        TRY(database_prepare(database, texts[i], &statements[i]));
    return OFFRAMP_OK;
}

void statements_finalize(sqlite3_stmt **statements, int count) {
    for (int i = 0; i < count; i++)
        sqlite3_finalize(statements[i]);
}

OfframpStatus statement_end(sqlite3_stmt *statement) {
    return database_check(sqlite3_db_handle(statement), sqlite3_reset(statement));
}

OfframpStatus statement_run(sqlite3_stmt *statement) {
    sqlite3_step(statement);
    return statement_end(statement);
}
