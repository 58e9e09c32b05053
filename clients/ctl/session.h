// What every command has: its options, its nodes and the way it ends.
#ifndef OFFRAMP_CLIENTS_CTL_SESSION_H
#define OFFRAMP_CLIENTS_CTL_SESSION_H

#include "base/options.h"
#include "clients/ctl/fleet.h"

enum { EXIT_PARTIAL = 3 };

typedef struct {
    Synopsis synopsis;
    int argc;
    char **argv;

    const char *fleet_path, *node_url, *selector, *key_file, *ca_file;
    bool discover, json;
    double timeout_seconds;
    char **operands;
    int operand_count;

    Region region, keys; // The second lasts as long as `file`.
    Client *client;
    FleetFile file;
    Fleet fleet;
    int exit_status;
} Session;

// Reads the command line. `own` ends with a zeroed row.
void session_parse(Session *session, const Option *own);

// Reads the fleet file and the keys, anew. After a failure the session keeps the file that it had.
OfframpStatus session_read_file(Session *session);

// Finds the nodes, anew. It reads the file if it has none.
OfframpStatus session_open(Session *session);

// Sets the exit status from how many nodes failed, and says why each did.
void session_conclude(Session *session);

void session_close(Session *session);

// A node's name and whether it failed, for --json. A new reference.
json_t *member_to_json(const Member *member);

// After the first, SIGINT and SIGTERM only make the second true, and end a sleep.
void session_catch_signals(void);
bool session_is_stopping(void);

#endif
