#include "clients/ctl/session.h"

#include <signal.h>
#include <stdlib.h>

#include "base/fail.h"
#include "clients/ctl/fields.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/output.h"

#define KEY_VARIABLE "OFFRAMPCTL_KEY"
#define DEFAULT_TIMEOUT_SECONDS 3

void session_parse(Session *session, const Option *own) {
    session->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    const Option shared[] = {
        {"fleet", "FILE", "The nodes of a fleet file", .text = &session->fleet_path},
        {"selector", "TERMS", "Only those with such labels, as in site=north,role!=cloud",
         .text = &session->selector},
        {"node", "URL", "One node, in place of a file", .text = &session->node_url},
        {"discover", NULL, "A node at each address of that URL's host", .flag = &session->discover},
        {"key-file", "FILE", "The key, where the fleet file names none (default: $" KEY_VARIABLE ")",
         .text = &session->key_file},
        {"ca-file", "FILE", "Trust this authority for https, in place of the system's",
         .text = &session->ca_file},
        {"timeout", "SECONDS", "How long to wait for each reply (default: 3)",
         .number = &session->timeout_seconds, .min = 0.01, .max = 3600},
        {"json", NULL, "Print JSON in place of a table", .flag = &session->json},
        {0},
    };
    Option all[MAX_OPTIONS];
    bool given[MAX_OPTIONS];
    const int first = options_read(&session->synopsis, own, shared, session->argc, session->argv, all, given);
    session->operands = session->argv + first;
    session->operand_count = session->argc - first;
    if (!session->fleet_path == !session->node_url)
        options_refuse(&session->synopsis, "it needs either --node URL or --fleet FILE");
    if (session->fleet_path ? session->discover : session->selector != NULL)
        options_refuse(&session->synopsis, "--selector goes with --fleet, and --discover with --node");
}

static OfframpStatus read_file_anew(const Session *session, Region *keys, FleetFile *file) {
    const char *from_variable = getenv(KEY_VARIABLE);
    Secret key = {.file = session->key_file,
                  .variable = !session->key_file && from_variable && *from_variable ? KEY_VARIABLE : NULL};
    TRY(secret_read(&key, "key", ".", keys));
    const ClientNode node = {.url = session->node_url, .key = key.text, .ca_file = session->ca_file};
    return session->fleet_path ? fleet_file_read(session->fleet_path, &node, file)
                               : fleet_file_of_node(&node, session->discover, file);
}

OfframpStatus session_read_file(Session *session) {
    Region keys = {0};
    FleetFile file = {0};
    const OfframpStatus status = read_file_anew(session, &keys, &file);
    region_free(status == OFFRAMP_OK ? &session->keys : &keys);
    fleet_file_free(status == OFFRAMP_OK ? &session->file : &file);
    if (status == OFFRAMP_OK) {
        session->keys = keys;
        session->file = file;
    }
    return status;
}

OfframpStatus session_open(Session *session) {
    if (!session->file.entries)
        TRY(session_read_file(session));
    if (!session->client)
        TRY(client_create(&session->client));
    fleet_close(&session->fleet);
    return fleet_open(&session->file, session->selector, session->client, session->timeout_seconds * 1e3,
                      &session->fleet);
}

void session_conclude(Session *session) {
    int failed = 0;
    FOR_EACH_MEMBER(member, &session->fleet) {
        if (member->error)
            complain("%s: %s", member->name, member->error);
        failed += member->error != NULL;
    }
    if (failed)
        session->exit_status = failed == session->fleet.count ? EXIT_FAILURE : EXIT_PARTIAL;
}

void session_close(Session *session) {
    client_destroy(session->client);
    fleet_close(&session->fleet);
    fleet_file_free(&session->file);
    region_free(&session->keys);
    region_free(&session->region);
}

json_t *member_to_json(const Member *member) {
    return must(json_pack("{s:o, s:o, s:b, s:o*}", "name", json_of_string(member->name), "url",
                          json_of_string(member->node.url), "ok", !member->error, "error",
                          member->error ? json_of_string(member->error) : NULL));
}

static volatile sig_atomic_t is_stopping;

static void note_signal(int number) {
    (void)number;
    is_stopping = true;
}

void session_catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool session_is_stopping(void) {
    return is_stopping;
}
