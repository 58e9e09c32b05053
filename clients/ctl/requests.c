// The commands that are one request to each node.
#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/numbers.h"
#include "clients/ctl/broadcast.h"
#include "clients/ctl/commands.h"
#include "clients/ctl/fields.h"
#include "clients/ctl/memory.h"

#define MOST_MODEL_BYTES ((size_t)2 << 30)
// A node replies to an upload once the model serves.
#define UPLOAD_TIMEOUT_MS 600e3

#define IF_MATCH_OPTION(etag)                                                                                \
    { "if-match", "ETAG", "Change it only if it is still as --json showed it", .text = (etag) }

static const Option no_options[] = {{0}};

static bool is_verb(const Session *session, const char *verb, int least_operands, int most_operands) {
    const int more = session->operand_count - 1;
    return more >= least_operands && more <= most_operands && strcmp(session->operands[0], verb) == 0;
}

static void expect_list(const Session *session) {
    if (session->operand_count > 0 && !is_verb(session, "list", 0, 0))
        options_refuse(&session->synopsis, "it takes %s", session->synopsis.operands);
}

OfframpStatus run_status(Session *session) {
    static const Column columns[] = {
        {"PATH", "usage.path", 0},
        {"BINDING", "usage.binding", 0},
        {"FRAMES/S", "usage.answered_per_second", 1},
        {"DROPPED/S", "usage.dropped_per_second", 1},
        {"CORES", "usage.cpu_cores", 2},
        {"WATTS", "usage.watts", 2},
        {"MAX_WATTS", "usage.budgets.max_watts.limit", 2},
        {"VERSION", "version", 0},
        {0},
    };
    session_parse(session, no_options);
    return broadcast(session,
                     &(Broadcast){{{.route = "/v1/status"}, .type = API_TYPE(status)}, .columns = columns});
}

static OfframpStatus read_patch(Session *session, const char **body) {
    json_auto_t *patch = must(json_object());
    ApiBudget *checked;
    TRY(fields_from_words(session->operands, session->operand_count, patch));
    // This gives the values their types, and keeps the nulls that clear fields.
    TRY(budget_from_yaml(patch, &session->region, &checked));
    *body = text_of_json(&session->region, patch);
    return OFFRAMP_OK;
}

OfframpStatus run_budget(Session *session) {
    Broadcast what = {.ask.type = API_TYPE(budget)};
    ClientRequest *request = &what.ask.request;
    bool replace = false;
    session_parse(session,
                  (Option[]){
                      {"source", "NAME", "A source's budget, not the node's", .text = &request->name},
                      {"replace", NULL, "Clear the fields that are not given", .flag = &replace},
                      IF_MATCH_OPTION(&request->if_match),
                      {0},
                  });
    request->route = request->name ? "/v1/sources/" : "/v1";
    request->suffix = "/budget";
    if (replace || session->operand_count > 0) {
        request->method = replace ? "PUT" : "PATCH";
        TRY(read_patch(session, &request->json));
    }
    return broadcast(session, &what);
}

OfframpStatus run_boost(Session *session) {
    ApiBoostRequest *boost = must(API_NEW(&session->region, boost_request));
    boost->seconds = NAN;
    session_parse(session,
                  (Option[]){
                      {"source", "NAME", "One source, not all", .text = (const char **)&boost->source},
                      {"seconds", "N", "For how long; 0 ends a boost (default: the budget's)",
                       .number = &boost->seconds, .min = 0, .max = 86400},
                      {0},
                  });
    boost->has_seconds = !isnan(boost->seconds);
    return broadcast(session, &(Broadcast){.ask = {{"POST", "/v1/boost",
                                                    .json = text_of_message(&session->region, &boost->base)},
                                                   .type = API_TYPE(boost_request)}});
}

OfframpStatus run_streams(Session *session) {
    static const Column columns[] = {
        {"STREAM", "name", 0},
        {"STATE", "state", 0},
        {"FRAMES/S", "answered_per_second", 1},
        {"MAX_FPS", "max_fps", 0},
        {"URL", "url", 0},
        {"ERROR", "error", 0},
        {0},
    };
    const char *etag = NULL;
    session_parse(session, (Option[]){IF_MATCH_OPTION(&etag), {0}});
    Broadcast what = {{{.route = "/v1/streams/", .if_match = etag}, .type = API_TYPE(stream)},
                      .columns = columns};
    if (is_verb(session, "set", 2, session->argc)) {
        json_auto_t *fields = must(json_object());
        ApiStreamSettings *settings;
        TRY(fields_from_words(session->operands + 2, session->operand_count - 2, fields));
        TRY(stream_settings_from_yaml(fields, no_options, ".", &session->region, &settings));
        what.ask.request.method = "PUT";
        what.ask.request.json = text_of_message(&session->region, &settings->base);
    } else if (is_verb(session, "remove", 1, 1)) {
        what.ask.request.method = "DELETE";
    } else {
        expect_list(session);
        return broadcast(
            session, &(Broadcast){{{.route = "/v1/streams"}, .type = API_TYPE(streams)}, "streams", columns});
    }
    what.ask.request.name = session->operands[1];
    return broadcast(session, &what);
}

static OfframpStatus upload_model(Session *session, const Column *columns) {
    const char *path = session->operands[2];
    char *bytes;
    size_t size;
    TRY(in_file(path, read_file(&session->region, path, MOST_MODEL_BYTES, &bytes, &size)));
    // Otherwise a node that is gone would be waited for as long as an upload may take.
    TRY(session_open(session));
    FOR_EACH_MEMBER(member, &session->fleet)
        member_ask(member, &(Ask){{.route = "/v1/models"}, .type = API_TYPE(models)});
    const ClientRequest request = {"PUT",
                                   "/v1/models/",
                                   session->operands[1],
                                   .body = bytes,
                                   .body_bytes = size,
                                   .timeout_ms = MAX(UPLOAD_TIMEOUT_MS, session->timeout_seconds * 1e3)};
    return broadcast(session, &(Broadcast){{request, .type = API_TYPE(model)}, .columns = columns});
}

OfframpStatus run_models(Session *session) {
    static const Column columns[] = {
        {"MODEL", "name", 0},          {"TASK", "task", 0},
        {"FAMILY", "family", 0},       {"PATHS", "paths", 0},
        {"PROFILED", "profiled", 0},   {"UPLOADED", "uploaded", 0},
        {"LOADED_AT", "loaded_at", 0}, {0},
    };
    session_parse(session, no_options);
    if (is_verb(session, "put", 2, 2))
        return upload_model(session, columns);
    if (is_verb(session, "remove", 1, 1))
        return broadcast(session, &(Broadcast){{{"DELETE", "/v1/models/", .name = session->operands[1]},
                                                .type = API_TYPE(empty)},
                                               .columns = (Column[]){{0}}});
    expect_list(session);
    return broadcast(session,
                     &(Broadcast){{{.route = "/v1/models"}, .type = API_TYPE(models)}, "models", columns});
}

OfframpStatus run_keys(Session *session) {
    static const Column listed[] = {{"NAME", "name", 0},
                                    {"ROLE", "role", 0},
                                    {"SOURCE", "source", 0},
                                    {"CREATED_AT", "created_at", 0},
                                    {0}};
    static const Column made[] = {{"NAME", "name", 0}, {"ROLE", "role", 0}, {"KEY", "key", 0}, {0}};
    ApiNewKey *key = must(API_NEW(&session->region, new_key));
    session_parse(session, (Option[]){{"source", "NAME", "For create: the source of the key's frames",
                                       .text = (const char **)&key->source},
                                      {0}});
    if (is_verb(session, "create", 2, 2)) {
        key->name = session->operands[1];
        key->role = session->operands[2];
        return broadcast(session, &(Broadcast){{{"POST", "/v1/keys",
                                                 .json = text_of_message(&session->region, &key->base)},
                                                .type = API_TYPE(key)},
                                               .columns = made});
    }
    if (is_verb(session, "revoke", 1, 1))
        return broadcast(session, &(Broadcast){{{"DELETE", "/v1/keys/", .name = session->operands[1]},
                                                .type = API_TYPE(key)},
                                               .columns = listed});
    expect_list(session);
    return broadcast(session, &(Broadcast){{{.route = "/v1/keys"}, .type = API_TYPE(keys)}, "keys", listed});
}
