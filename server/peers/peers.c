// The list of peers: changing it, and reporting on it.
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "server/node/prometheus.h"
#include "server/peers/state.h"

void circle_free(Circle *circle) {
    for (int i = 0; i < circle->count; i++)
        region_free(&circle->members[i].offers_region);
    region_free(&circle->roster.region);
    free(circle);
}

// It takes the roster, whatever the outcome of reading it.
static OfframpStatus make_circle(Peers *peers, OfframpStatus status, Roster *roster, Circle **made) {
    Circle *circle = *made = status == OFFRAMP_OK ? calloc(1, sizeof *circle) : NULL;
    if (!circle) {
        region_free(&roster->region);
        return status == OFFRAMP_OK ? FAIL_NO_MEMORY() : status;
    }
    circle->peers = peers;
    circle->roster = *roster;
    circle->count = (int)roster->stated->n_peers;
    for (int i = 0; i < circle->count; i++)
        circle->members[i] = (Peer){circle, roster->stated->peers[i], .error = "it has not answered yet"};
    return OFFRAMP_OK;
}

static void put_in_force(Peers *peers, Circle *circle) {
    pthread_mutex_lock(&peers->lock);
    Circle *old = SLIST_FIRST(&peers->circles);
    if (old && old->count == 0) {
        SLIST_REMOVE_HEAD(&peers->circles, link);
        circle_free(old);
    }
    SLIST_INSERT_HEAD(&peers->circles, circle, link);
    atomic_store(&peers->are_listed, circle->count > 0);
    pthread_mutex_unlock(&peers->lock);
}

static OfframpStatus restore(void *context, const char *name, const char *json) {
    (void)name;
    Roster roster;
    Circle *circle;
    TRY(make_circle(context, roster_read(json, &roster), &roster, &circle));
    put_in_force(context, circle);
    return OFFRAMP_OK;
}

OfframpStatus peers_open(SettingsStore *store, const char *ca_file, Peers **opened) {
    Peers *peers = *opened = malloc(sizeof *peers);
    if (!peers)
        return FAIL_NO_MEMORY();
    *peers = (Peers){store, ca_file, .lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&peers->outbox);
    TRY(restore(peers, "", "{\"peers\":[]}"));
    TRY(settings_store_each(store, PEERS_KIND, restore, peers));
    return peers_are_listed(peers) ? courier_start(peers) : OFFRAMP_OK;
}

void peers_close(Peers *peers) {
    if (!peers)
        return;
    courier_stop(peers);
    for (Circle *circle = SLIST_FIRST(&peers->circles), *next; circle; circle = next) {
        next = SLIST_NEXT(circle, link);
        circle_free(circle);
    }
    free(peers);
}

bool peers_are_listed(const Peers *peers) {
    return atomic_load(&peers->are_listed);
}

OfframpStatus peers_get(Peers *peers, Region *region, ApiPeers **list, const char **etag) {
    pthread_mutex_lock(&peers->lock);
    const Roster *roster = &SLIST_FIRST(&peers->circles)->roster;
    *etag = settings_store_etag(peers->store, roster->json, region);
    const OfframpStatus status = *etag ? roster_show(roster, region, list) : FAIL_NO_MEMORY();
    pthread_mutex_unlock(&peers->lock);
    return status;
}

static OfframpStatus save(Peers *peers, const Circle *circle) {
    if (circle->count > 0 && !peers->client)
        TRY(courier_start(peers));
    return settings_store_put(peers->store, PEERS_KIND, "", circle->roster.json);
}

OfframpStatus peers_put(Peers *peers, const ApiPeers *list) {
    pthread_mutex_lock(&peers->lock);
    const Roster *old = &SLIST_FIRST(&peers->circles)->roster;
    pthread_mutex_unlock(&peers->lock);
    Roster roster;
    Circle *circle;
    TRY(make_circle(peers, roster_revise(old, list, &roster), &roster, &circle));
    // The same list again keeps what has been measured.
    const bool is_same = strcmp(circle->roster.json, old->json) == 0;
    const OfframpStatus status = is_same ? OFFRAMP_OK : save(peers, circle);
    if (is_same || status != OFFRAMP_OK) {
        circle_free(circle);
        return status;
    }
    put_in_force(peers, circle);
    if (peers->client)
        client_wake(peers->client);
    return OFFRAMP_OK;
}

static bool describe(const Circle *circle, Region *region, ApiStatus *status) {
    if (!(status->peers = API_NEW_LIST(region, peer_status, circle->count)))
        return false;
    for (const Peer *peer = circle->members; peer < circle->members + circle->count; peer++) {
        ApiPeerStatus *described = status->peers[status->n_peers++];
        if (!(described->name = region_string(region, peer->stated->name)))
            return false;
        described->usable = peer->link.is_up;
        described->error = *peer->error ? region_string(region, peer->error) : NULL;
        if (peer->offers)
            API_SET(described, round_trip_ms, (float)peer->link.trip_ms);
        described->answered = peer->answered;
        described->returned = peer->returned;
    }
    return true;
}

bool peers_describe(Peers *peers, Region *region, ApiStatus *status) {
    pthread_mutex_lock(&peers->lock);
    const bool described = describe(SLIST_FIRST(&peers->circles), region, status);
    pthread_mutex_unlock(&peers->lock);
    return described;
}

static void write_metrics(const ApiStatus *status, FILE *to) {
    ApiPeerStatus *const *first = status->peers, *const *end = first + status->n_peers;
    Family of = family(to, "peer_usable", "gauge", "1 while frames may go to the peer.");
    for (ApiPeerStatus *const *peer = first; peer < end; peer++)
        labelled(of, "peer", (*peer)->name, (*peer)->usable);
    of = family(to, "peer_answers_total", "counter", "Frames that the peer answered.");
    for (ApiPeerStatus *const *peer = first; peer < end; peer++)
        labelled(of, "peer", (*peer)->name, (double)(*peer)->answered);
    of = family(to, "peer_returns_total", "counter", "Frames that it refused or did not answer in time.");
    for (ApiPeerStatus *const *peer = first; peer < end; peer++)
        labelled(of, "peer", (*peer)->name, (double)(*peer)->returned);
    of = family(to, "peer_round_trip_seconds", "gauge", "A frame's round trip, less its time at the peer.");
    for (ApiPeerStatus *const *peer = first; peer < end; peer++)
        if ((*peer)->has_round_trip_ms)
            labelled(of, "peer", (*peer)->name, (*peer)->round_trip_ms * 1e-3);
}

void peers_write_metrics(Peers *peers, FILE *to) {
    Region region = {0};
    ApiStatus status = OFFRAMP__V1__STATUS__INIT;
    if (peers_describe(peers, &region, &status) && status.n_peers > 0)
        write_metrics(&status, to);
    region_free(&region);
}
