// The SQLite files of the state folder. They share one format version.
#ifndef OFFRAMP_SERVER_STORE_DATABASE_H
#define OFFRAMP_SERVER_STORE_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>

#include "base/status.h"

#define DAMAGE_REMEDY "restore the file from a backup, or move it away and start the node without it"

// Opens a file of a folder that has been claimed, or a database in memory if `folder` is NULL. A new one gets
// `schema`, and one of a newer format is refused. It is in WAL mode, and a commit waits for the disk. The
// caller closes it with sqlite3_close, also after a failure.
OfframpStatus database_open(const char *folder, const char *name, const char *schema, sqlite3 **database);

// The same for a file that ends with the process, and so never waits for the disk.
OfframpStatus database_open_temporary(const char *folder, const char *name, const char *schema,
                                      sqlite3 **database);

// Turns a result code into a status that names the file.
OfframpStatus database_check(sqlite3 *database, int code);

// Whether the latest call failed for what the file holds.
bool database_is_damaged(sqlite3 *database);

// Renames a file that is closed, and its WAL, to NAME.damaged.
OfframpStatus database_set_aside(const char *folder, const char *name);

OfframpStatus database_execute(sqlite3 *database, const char *sql);
OfframpStatus database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement);

// A table of statements, prepared and finalised together.
OfframpStatus statements_prepare(sqlite3 *database, const char *const *texts, int count,
                                 sqlite3_stmt **statements);
void statements_finalize(sqlite3_stmt **statements, int count);

// Resets a statement, and fails if its last step did.
OfframpStatus statement_end(sqlite3_stmt *statement);
OfframpStatus statement_run(sqlite3_stmt *statement);

#endif
