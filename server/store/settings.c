#include "server/store/settings.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escapes.h"
#include "base/fail.h"
#include "server/store/database.h"
#include "server/store/folder.h"

#define SALT_KIND "salt"

enum { SALT_BYTES = 16, ETAG_BYTES = 8, SHA256_BYTES = 32 };

static const char schema[] = "CREATE TABLE settings (kind TEXT NOT NULL, name TEXT NOT NULL,"
                             "                       json TEXT NOT NULL, PRIMARY KEY (kind, name)) STRICT";

struct SettingsStore {
    pthread_mutex_t lock;
    sqlite3 *database;
    int folder_lock;
    char salt[2 * SALT_BYTES + 3]; // A JSON string.
};

static void write_quoted_hex(const unsigned char *bytes, size_t count, char *text) {
    *text = '"';
    memcpy(hex_write(bytes, count, text + 1), "\"", 2);
}

static OfframpStatus take_salt(void *context, const char *name, const char *json) {
    (void)name;
    SettingsStore *store = context;
    snprintf(store->salt, sizeof store->salt, "%s", json);
    return OFFRAMP_OK;
}

static OfframpStatus provide_salt(SettingsStore *store) {
    TRY(settings_store_each(store, SALT_KIND, take_salt, store));
    if (*store->salt)
        return OFFRAMP_OK;
    unsigned char random[SALT_BYTES];
    if (gnutls_rnd(GNUTLS_RND_KEY, random, sizeof random) < 0)
        return FAIL(OFFRAMP_SYSTEM, "the system gives no random bytes");
    write_quoted_hex(random, SALT_BYTES, store->salt);
    return settings_store_put(store, SALT_KIND, "", store->salt);
}

char *settings_store_etag(const SettingsStore *store, const char *json, Region *region) {
    unsigned char hash[SHA256_BYTES];
    char *etag = REGION_NEW(region, char, 2 * ETAG_BYTES + 3);
    if (!etag ||
        gnutls_hmac_fast(GNUTLS_MAC_SHA256, store->salt, strlen(store->salt), json, strlen(json), hash) < 0)
        return NULL;
    write_quoted_hex(hash, ETAG_BYTES, etag);
    return etag;
}

static OfframpStatus open_database(SettingsStore *store, const char *folder) {
    if (folder)
        TRY(folder_claim(folder, &store->folder_lock));
    TRY(database_open(folder, "settings.db", schema, &store->database));
    TRY(database_execute(store->database, "PRAGMA secure_delete = ON; BEGIN IMMEDIATE"));
    return provide_salt(store);
}

OfframpStatus settings_store_open(const char *folder, SettingsStore **opened) {
    SettingsStore *store = malloc(sizeof *store);
    if (!store)
        return FAIL_NO_MEMORY();
    *store = (SettingsStore){PTHREAD_MUTEX_INITIALIZER, .folder_lock = -1};
    const OfframpStatus status = open_database(store, folder);
    if (status == OFFRAMP_OK)
        *opened = store;
    else
        settings_store_close(store);
    return status;
}

OfframpStatus settings_store_keep(SettingsStore *store) {
    pthread_mutex_lock(&store->lock);
    const OfframpStatus status = database_execute(store->database, "COMMIT");
    pthread_mutex_unlock(&store->lock);
    return status;
}

void settings_store_close(SettingsStore *store) {
    if (!store)
        return;
    sqlite3_close(store->database);
    if (store->folder_lock >= 0)
        close(store->folder_lock);
    free(store);
}

static OfframpStatus put(sqlite3 *database, const char *kind, const char *name, const char *json) {
    sqlite3_stmt *change;
    TRY(database_prepare(database,
                         json ? "REPLACE INTO settings VALUES (?, ?, ?)"
                              : "DELETE FROM settings WHERE kind = ? AND name = ?",
                         &change));
    sqlite3_bind_text(change, 1, kind, -1, SQLITE_STATIC);
    sqlite3_bind_text(change, 2, name, -1, SQLITE_STATIC);
    if (json)
        sqlite3_bind_text(change, 3, json, -1, SQLITE_STATIC);
    sqlite3_step(change);
    return database_check(database, sqlite3_finalize(change));
}

OfframpStatus settings_store_put(SettingsStore *store, const char *kind, const char *name, const char *json) {
    pthread_mutex_lock(&store->lock);
    const OfframpStatus status = put(store->database, kind, name, json);
    pthread_mutex_unlock(&store->lock);
    return status;
}

static OfframpStatus read_rows(sqlite3 *database, const char *kind, json_t *entries) {
    sqlite3_stmt *query;
    TRY(database_prepare(database, "SELECT name, json FROM settings WHERE kind = ? ORDER BY name", &query));
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_STATIC);
    int failed = 0;
    while (!failed && sqlite3_step(query) == SQLITE_ROW)
        failed = json_object_set_new(entries, (const char *)sqlite3_column_text(query, 0),
                                     json_string((const char *)sqlite3_column_text(query, 1)));
    TRY(database_check(database, sqlite3_finalize(query)));
    if (failed)
        return FAIL(OFFRAMP_SYSTEM, "%s: an entry cannot be read; " DAMAGE_REMEDY,
                    sqlite3_db_filename(database, "main"));
    return OFFRAMP_OK;
}

static OfframpStatus read_kind(SettingsStore *store, const char *kind, json_t *entries) {
    pthread_mutex_lock(&store->lock);
    const OfframpStatus status = entries ? read_rows(store->database, kind, entries) : FAIL_NO_MEMORY();
    pthread_mutex_unlock(&store->lock);
    return status;
}

OfframpStatus settings_store_each(SettingsStore *store, const char *kind, SettingVisitor visit,
                                  void *context) {
    json_auto_t *entries = json_object();
    TRY(read_kind(store, kind, entries));
    const char *name;
    json_t *text;
    json_object_foreach(entries, name, text) {
        TRY(visit(context, name, json_string_value(text)));
    }
    return OFFRAMP_OK;
}

OfframpStatus settings_store_follow(SettingsStore *store, const char *kind, json_t *entries) {
    char last_kind[64];
    snprintf(last_kind, sizeof last_kind, "last start's %s", kind);
    json_auto_t *last = json_object(), *stored = json_object();
    TRY(read_kind(store, last_kind, last));
    TRY(read_kind(store, kind, stored));
    const char *name;
    json_t *text;
    json_object_foreach(entries, name, text) {
        if (json_equal(text, json_object_get(last, name)))
            continue;
        TRY(settings_store_put(store, kind, name, json_string_value(text)));
        TRY(settings_store_put(store, last_kind, name, json_string_value(text)));
    }
    json_object_foreach(last, name, text) {
        if (json_object_get(entries, name))
            continue;
        if (json_equal(text, json_object_get(stored, name)))
            TRY(settings_store_put(store, kind, name, NULL));
        TRY(settings_store_put(store, last_kind, name, NULL));
    }
    return OFFRAMP_OK;
}
