#include "server/api/settings.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/fail.h"
#include "proto/json.h"
#include "server/streams/streams.h"

typedef struct {
    pthread_mutex_t lock; // Held from a change's conditions until it is made.
    OfframpStatus (*read)(ApiCall *call, const char *name); // It sets the reply and the ETag.
} Kind;

static OfframpStatus check_conditions(ApiCall *call, const Kind *kind, const char *name) {
    const OfframpStatus status = kind->read(call, name);
    const char *etag = call->etag;
    call->etag = NULL;
    return status == OFFRAMP_OK || status == OFFRAMP_NOT_FOUND ? conditions_check(&call->conditions, etag)
                                                               : status;
}

static OfframpStatus change(ApiCall *call, Kind *kind, const char *name, OfframpStatus (*make)(ApiCall *)) {
    pthread_mutex_lock(&kind->lock);
    OfframpStatus status = check_conditions(call, kind, name);
    if (status == OFFRAMP_OK)
        status = make(call);
    pthread_mutex_unlock(&kind->lock);
    return status;
}

// ---- Budgets

static OfframpStatus read_budget(ApiCall *call, const char *source) {
    TRY(node_get_budget(call->node, source, call->frame.region, (ApiBudget **)&call->reply));
    char *json = message_to_text(call->reply);
    call->etag = json ? settings_store_etag(node_store(call->node), json, call->frame.region) : NULL;
    free(json);
    return call->etag ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static Kind budgets = {PTHREAD_MUTEX_INITIALIZER, read_budget};

static OfframpStatus write_budget(ApiCall *call) {
    const ApiBudgetUpdate *update = call->request;
    TRY(node_update_budget(call->node, update, call->frame.region, (ApiBudget **)&call->reply));
    return read_budget(call, update->source);
}

OfframpStatus get_budget(ApiCall *call) {
    return read_budget(call, ((const ApiBudgetRequest *)call->request)->source);
}

OfframpStatus update_budget(ApiCall *call) {
    return change(call, &budgets, ((const ApiBudgetUpdate *)call->request)->source, write_budget);
}

// ---- Streams

static OfframpStatus read_stream(ApiCall *call, const char *name) {
    TRY(streams_get(node_streams(call->node), name, call->frame.region, (ApiStream **)&call->reply));
    call->etag = ((const ApiStream *)call->reply)->etag;
    return OFFRAMP_OK;
}

static Kind streams = {PTHREAD_MUTEX_INITIALIZER, read_stream};

static OfframpStatus write_stream(ApiCall *call) {
    TRY(streams_put(node_streams(call->node), call->request, call->frame.region, (ApiStream **)&call->reply));
    call->etag = ((const ApiStream *)call->reply)->etag;
    return OFFRAMP_OK;
}

static OfframpStatus remove_stream(ApiCall *call) {
    return streams_delete(node_streams(call->node), ((const ApiStreamRequest *)call->request)->name,
                          call->frame.region, (ApiStream **)&call->reply);
}

OfframpStatus get_stream(ApiCall *call) {
    return read_stream(call, ((const ApiStreamRequest *)call->request)->name);
}

OfframpStatus put_stream(ApiCall *call) {
    return change(call, &streams, ((const ApiStreamUpdate *)call->request)->name, write_stream);
}

OfframpStatus delete_stream(ApiCall *call) {
    return change(call, &streams, ((const ApiStreamRequest *)call->request)->name, remove_stream);
}

// ---- Peers

static OfframpStatus read_peers(ApiCall *call, const char *name) {
    (void)name;
    return peers_get(node_peers(call->node), call->frame.region, (ApiPeers **)&call->reply, &call->etag);
}

static Kind peers = {PTHREAD_MUTEX_INITIALIZER, read_peers};

static OfframpStatus write_peers(ApiCall *call) {
    TRY(peers_put(node_peers(call->node), call->request));
    return get_peers(call);
}

OfframpStatus get_peers(ApiCall *call) {
    return read_peers(call, NULL);
}

OfframpStatus put_peers(ApiCall *call) {
    return change(call, &peers, NULL, write_peers);
}
