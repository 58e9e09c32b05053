#include "server/store/settings.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fail.h"

enum { FORMAT_VERSION = 1 };

static const char schema[] = "CREATE TABLE budgets (source TEXT PRIMARY KEY NOT NULL, json TEXT NOT NULL,"
                             "                      battery_spent_joules REAL NOT NULL) STRICT;"
                             "PRAGMA user_version = 1;";

struct SettingsStore {
    sqlite3 *database;
    char path[PATH_MAX];
};

static OfframpStatus check(const SettingsStore *store, int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return OFFRAMP_OK;
    return FAIL(OFFRAMP_SYSTEM, "%s: %s", store->path,
                code == SQLITE_BUSY ? "another node is using it" : sqlite3_errmsg(store->database));
}

static OfframpStatus execute(SettingsStore *store, const char *sql) {
    return check(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

static OfframpStatus prepare(SettingsStore *store, const char *sql, sqlite3_stmt **statement) {
    return check(store, sqlite3_prepare_v2(store->database, sql, -1, statement, NULL));
}

static OfframpStatus make_folder(const char *folder) {
    char part[PATH_MAX];
    const size_t length = strlen(folder);
    for (size_t end = 1; end <= length; end++) {
        snprintf(part, sizeof part, "%.*s", (int)end, folder);
        if ((end == length || folder[end] == '/') && mkdir(part, 0700) != 0 && errno != EEXIST)
            return FAIL(OFFRAMP_SYSTEM, "cannot make the state folder %s: %s", folder, strerror(errno));
    }
    return OFFRAMP_OK;
}

static OfframpStatus open_database(SettingsStore *store, const char *folder) {
    if (!*folder || snprintf(store->path, sizeof store->path, "%s/settings.db", folder) >= PATH_MAX)
        return FAIL(OFFRAMP_INVALID, "the state folder's name is empty or too long");
    TRY(make_folder(folder));
    TRY(check(store, sqlite3_open(store->path, &store->database)));
    // The lock that the first transaction takes is kept until the store closes.
    TRY(execute(store, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                       "PRAGMA synchronous = FULL; BEGIN EXCLUSIVE"));
    sqlite3_stmt *query;
    TRY(prepare(store, "PRAGMA user_version", &query));
    const int version = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    TRY(check(store, sqlite3_finalize(query)));
    if (version == 0)
        TRY(execute(store, schema));
    else if (version != FORMAT_VERSION)
        return FAIL(OFFRAMP_UNSUPPORTED, "%s has format %d, and this Offramp reads format %d", store->path,
                    version, FORMAT_VERSION);
    return execute(store, "COMMIT");
}

OfframpStatus settings_store_open(const char *folder, SettingsStore **opened) {
    SettingsStore *store = calloc(1, sizeof *store);
    const OfframpStatus status = store ? open_database(store, folder) : FAIL_NO_MEMORY();
    if (status == OFFRAMP_OK)
        *opened = store;
    else
        settings_store_close(store);
    return status;
}

void settings_store_close(SettingsStore *store) {
    if (store)
        sqlite3_close(store->database);
    free(store);
}

OfframpStatus settings_store_put_budget(SettingsStore *store, const StoredBudget *budget) {
    sqlite3_stmt *change;
    TRY(prepare(store,
                budget->json ? "REPLACE INTO budgets VALUES (?, ?, ?)"
                             : "DELETE FROM budgets WHERE source = ?",
                &change));
    sqlite3_bind_text(change, 1, budget->source, -1, SQLITE_STATIC);
    if (budget->json) {
        sqlite3_bind_text(change, 2, budget->json, -1, SQLITE_STATIC);
        sqlite3_bind_double(change, 3, budget->battery_spent_joules);
    }
    sqlite3_step(change);
    return check(store, sqlite3_finalize(change));
}

OfframpStatus settings_store_each_budget(SettingsStore *store,
                                         OfframpStatus (*visit)(void *context, const StoredBudget *budget),
                                         void *context) {
    sqlite3_stmt *query;
    TRY(prepare(store, "SELECT source, json, battery_spent_joules FROM budgets ORDER BY source", &query));
    OfframpStatus status = OFFRAMP_OK;
    while (status == OFFRAMP_OK && sqlite3_step(query) == SQLITE_ROW) {
        const StoredBudget budget = {(const char *)sqlite3_column_text(query, 0),
                                     (const char *)sqlite3_column_text(query, 1),
                                     sqlite3_column_double(query, 2)};
        status = budget.source && budget.json ? visit(context, &budget) : FAIL_NO_MEMORY();
    }
    const int code = sqlite3_finalize(query);
    return status == OFFRAMP_OK ? check(store, code) : status;
}
