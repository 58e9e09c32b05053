#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "clients/ctl/apply/report.h"
#include "clients/ctl/commands.h"
#include "clients/ctl/memory.h"
#include "clients/ctl/output.h"

#define DEFAULT_INTERVAL_SECONDS 2

// The caller frees the round after a success.
static OfframpStatus run_round(Session *session, Round *round) {
    TRY(session_open(session));
    if (session->selector && (session->file.total_watts > 0 || session->file.stream_count > 0))
        return FAIL(OFFRAMP_INVALID,
                    "a total and streams are shared among all of a file's nodes, so such a file "
                    "cannot be applied with --selector");
    round->file = &session->file;
    round->fleet = &session->fleet;
    round_run(round);
    return OFFRAMP_OK;
}

static void print_round(const Session *session, const Round *round) {
    json_auto_t *report = session->json ? round_to_json(round) : round_to_table(round);
    json_auto_t *troubles = round_troubles(round);
    if (session->json)
        print_json(report);
    else if (json_array_size(report) > 1)
        table_print(report);
    else if (json_object_size(troubles) == 0)
        print_text("Nothing to change.");
    for (void *trouble = json_object_iter(troubles); trouble;
         trouble = json_object_iter_next(troubles, trouble))
        complain("%s", json_object_iter_key(trouble));
}

static int exit_status_of(const Round *round) {
    int failed = 0;
    bool changed = false;
    FOR_EACH_SITE(site, round) {
        failed += site->member->error != NULL;
        for (const Change *change = STAILQ_FIRST(&site->changes); change; change = STAILQ_NEXT(change, link))
            changed |= change_succeeded(change);
    }
    if (failed == round->fleet->count && !changed)
        return EXIT_FAILURE;
    return failed || json_array_size(round->problems) ? EXIT_PARTIAL : EXIT_SUCCESS;
}

static void log_text(LogLevel level, const char *prefix, const char *text) {
    int columns;
    char *safe = printable(text, &columns);
    log_write(level, "%s%s", prefix, safe);
    free(safe);
}

static bool log_those_missing(json_t *troubles, const json_t *others, LogLevel level, const char *prefix) {
    bool any = false;
    for (void *one = json_object_iter(troubles); one; one = json_object_iter_next(troubles, one)) {
        if (!json_object_get(others, json_object_iter_key(one))) {
            log_text(level, prefix, json_object_iter_key(one));
            any = true;
        }
    }
    return any;
}

// A trouble is logged when it begins and when it ends, and a round with no news says nothing.
static void log_round(const Session *session, const Round *round, json_t *troubles, json_t *earlier) {
    json_auto_t *table = round_to_table(round);
    bool has_news = log_those_missing(troubles, earlier, LOG_LEVEL_WARNING, "");
    has_news |= log_those_missing(earlier, troubles, LOG_LEVEL_INFO, "no longer so: ");
    for (size_t i = 1; i < json_array_size(table); i++) {
        const char *node, *setting, *from, *to, *outcome;
        json_unpack(json_array_get(table, i), "[sssss]", &node, &setting, &from, &to, &outcome);
        if (strcmp(outcome, "done") != 0)
            continue;
        log_text(LOG_LEVEL_INFO, "", text_of(round->region, "%s: %s: %s -> %s", node, setting, from, to));
        has_news = true;
    }
    if (session->json && (has_news || !earlier)) {
        json_auto_t *report = round_to_json(round);
        print_json(report);
        fflush(stdout);
    }
}

static OfframpStatus watch(Session *session, Round *round, double interval_seconds) {
    json_auto_t *earlier = NULL;
    session_catch_signals();
    TRY(session_read_file(session));
    LOG_INFO("watching %s", session->fleet_path);
    while (!session_is_stopping()) {
        json_auto_t *troubles = must(json_object());
        if (earlier && session_read_file(session) != OFFRAMP_OK)
            json_object_set_new_nocheck(
                troubles,
                text_of(&session->region, "the last good file holds, because of %s", offramp_error()),
                json_true());
        TRY(run_round(session, round));
        json_object_update_new(troubles, round_troubles(round));
        log_round(session, round, troubles, earlier);
        round_free(round);
        region_free(&session->region);
        json_decref(earlier);
        earlier = json_incref(troubles);
        const struct timespec interval = timespec_of_ms(interval_seconds * 1e3);
        if (!session_is_stopping())
            nanosleep(&interval, NULL);
    }
    return OFFRAMP_OK;
}

OfframpStatus run_apply(Session *session) {
    json_auto_t *placed_streams = must(json_object()), *known_shares = must(json_object());
    Round round = {.placed_streams = placed_streams, .known_shares = known_shares};
    bool watches = false;
    double interval_seconds = DEFAULT_INTERVAL_SECONDS;
    session_parse(session,
                  (Option[]){
                      {"dry-run", NULL, "Show what would change, and change nothing", .flag = &round.is_dry},
                      {"watch", NULL, "Keep at it, as the nodes and the file change", .flag = &watches},
                      {"interval", "SECONDS", "Between the rounds of --watch (default: 2)",
                       .number = &interval_seconds, .min = 0.01, .max = 86400},
                      {0},
                  });
    if (!session->fleet_path)
        options_refuse(&session->synopsis, "it needs --fleet FILE");
    if (watches && round.is_dry)
        options_refuse(&session->synopsis, "--dry-run and --watch do not go together");
    if (watches)
        return watch(session, &round, interval_seconds);
    TRY(run_round(session, &round));
    print_round(session, &round);
    session->exit_status = exit_status_of(&round);
    round_free(&round);
    return OFFRAMP_OK;
}
