// The thread that carries parcels, and asks each peer what it offers.
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "server/peers/answer.h"
#include "server/peers/state.h"

enum { PROBE_PERIOD_MS = 1000, PROBE_TIMEOUT_MS = 3000, IDLE_MS = 3600000, MOST_REPLY_BYTES = 1 << 20 };
// What an answer under pressure is taken to have lost, if its model has no profile.
#define GUESSED_LOSS 0.15

static ClientNode node_of(const Peer *peer) {
    return (ClientNode){peer->stated->url, peer->stated->key, .ca_file = peer->circle->peers->ca_file};
}

// With the lock held, and before the link is told.
static void note_outage(Peer *peer) {
    if (peer->link.is_up || (!peer->offers && strcmp(peer->error, offramp_error()) != 0))
        LOG_WARNING("peer %s gets no frames for now: %s", peer->stated->name, offramp_error());
    snprintf(peer->error, sizeof peer->error, "%s", offramp_error());
}

// ---- Probes

static void take_offers(void *context, const ClientReply *reply) {
    Peer *peer = context;
    Region region = {0};
    ApiOffers *offers;
    const OfframpStatus status = client_reply_read(reply, API_TYPE(offers), &region, &offers);
    peer->probe = NULL;
    pthread_mutex_lock(&peer->circle->peers->lock);
    if (status == OFFRAMP_OK) {
        const Region old = peer->offers_region;
        peer->offers_region = region;
        peer->offers = offers;
        region = old;
        if (!peer->link.is_up)
            *peer->error = '\0';
        link_note_probe(&peer->link, reply->ms);
    } else {
        note_outage(peer);
        peer->link.is_up = false;
    }
    pthread_mutex_unlock(&peer->circle->peers->lock);
    region_free(&region);
}

// Returns when the next one is due.
static double start_probes(Peers *peers, Circle *circle, double now) {
    const ClientRequest request = {
        .route = "/v1/offers", .timeout_ms = PROBE_TIMEOUT_MS, .max_reply_bytes = MOST_REPLY_BYTES};
    double next_at = now + IDLE_MS;
    for (Peer *peer = circle->members; peer < circle->members + circle->count; peer++) {
        if (now >= peer->probe_at) {
            peer->probe_at = now + PROBE_PERIOD_MS;
            const ClientNode node = node_of(peer);
            if (!peer->probe)
                client_start(peers->client, &node, &request, take_offers, peer, &peer->probe);
        }
        next_at = MIN(next_at, peer->probe_at);
    }
    return next_at;
}

// ---- Parcels

static double loss_of(const Parcel *parcel, const ApiResult *result) {
    const char *reason = result->reason;
    // A small frame gets a small path at any node.
    if (strcmp(reason, "best") == 0 || strcmp(reason, "target_accuracy") == 0 || strcmp(reason, "boost") == 0)
        return 0;
    return result->has_profiled_accuracy && parcel->usual_accuracy > 0
               ? CLAMP(1 - result->profiled_accuracy / parcel->usual_accuracy, 0, 1)
               : GUESSED_LOSS;
}

static void note_answer(Peer *peer, const Parcel *parcel, const ClientReply *reply, const ApiResult *result) {
    const double stay_ms = CLAMP(result->cost->ms + API_GET(result->cost, queue_ms, 0), 0, reply->ms);
    link_note_answer(&peer->link, clock_ms(), parcel->request.image.len, reply->ms - stay_ms, stay_ms,
                     loss_of(parcel, result));
    peer->answered++;
}

// A frame that is damaged, or asks too much, must not cost other frames their peer.
static void note_failure(Peer *peer, const ClientReply *reply) {
    const int status = reply->http_status;
    peer->returned++;
    if (status == 400 || status == 413 || status == 422) {
        link_note_return(&peer->link);
    } else if (status == 429 || status == 504) {
        link_note_refusal(&peer->link, clock_ms());
    } else {
        note_outage(peer);
        link_note_silence(&peer->link, reply->status == OFFRAMP_CANCELLED ? reply->ms : 0);
    }
}

static void take_answer(void *context, const ClientReply *reply) {
    Parcel *parcel = context;
    Peer *peer = parcel->peer;
    ApiResult *result = NULL;
    const OfframpStatus status = answer_read(parcel, reply, &result);
    pthread_mutex_lock(&peer->circle->peers->lock);
    if (status == OFFRAMP_OK)
        note_answer(peer, parcel, reply, result);
    else
        note_failure(peer, reply);
    pthread_mutex_unlock(&peer->circle->peers->lock);
    parcel->done(parcel, result);
}

static void deliver(Peers *peers, Parcel *parcel) {
    Peer *peer = parcel->peer;
    ApiDetectRequest query = parcel->request;
    const double now = clock_ms();
    pthread_mutex_lock(&peers->lock);
    // It was counted in flight when it was addressed.
    link_note_return(&peer->link);
    API_SET(&query, deadline_ms, peer_allowance_ms(peer, parcel, query.image.len, now));
    link_note_sent(&peer->link, now);
    pthread_mutex_unlock(&peers->lock);
    query.has_image = false;
    const ClientNode node = node_of(peer);
    const ClientRequest request = {"POST",
                                   parcel->model->info->task == OFFRAMP_DETECTOR ? "/v1/detect"
                                                                                 : "/v1/classify",
                                   .query = &query.base,
                                   .body = query.image.data,
                                   .body_bytes = query.image.len,
                                   .timeout_ms = parcel->give_up_at - now,
                                   .max_reply_bytes = MOST_REPLY_BYTES};
    if (request.body && query.deadline_ms > 0 &&
        client_start(peers->client, &node, &request, take_answer, parcel, NULL) == OFFRAMP_OK)
        return;
    pthread_mutex_lock(&peers->lock);
    link_note_return(&peer->link);
    pthread_mutex_unlock(&peers->lock);
    parcel->done(parcel, NULL);
}

void peers_send(Peers *peers, Parcel *parcel) {
    pthread_mutex_lock(&peers->lock);
    STAILQ_INSERT_TAIL(&peers->outbox, parcel, link);
    // The parcel may be done, and the node stopping, as soon as the lock is free.
    client_wake(peers->client);
    pthread_mutex_unlock(&peers->lock);
}

// ---- The loop

static bool has_parcels(const Circle *circle) {
    for (int i = 0; i < circle->count; i++)
        if (circle->members[i].link.in_flight > 0)
            return true;
    return false;
}

static void free_old_circles(Peers *peers) {
    Circle **place = &SLIST_NEXT(SLIST_FIRST(&peers->circles), link);
    for (Circle *circle; (circle = *place);) {
        if (has_parcels(circle)) {
            place = &SLIST_NEXT(circle, link);
            continue;
        }
        for (int i = 0; i < circle->count; i++)
            if (circle->members[i].probe)
                client_cancel(circle->members[i].probe);
        *place = SLIST_NEXT(circle, link);
        circle_free(circle);
    }
}

static void *run(void *argument) {
    Peers *peers = argument;
    while (!atomic_load(&peers->is_closing)) {
        pthread_mutex_lock(&peers->lock);
        free_old_circles(peers);
        const double probe_at = start_probes(peers, SLIST_FIRST(&peers->circles), clock_ms());
        Parcel *parcel = STAILQ_FIRST(&peers->outbox);
        STAILQ_INIT(&peers->outbox);
        pthread_mutex_unlock(&peers->lock);
        for (Parcel *next; parcel; parcel = next) {
            next = STAILQ_NEXT(parcel, link);
            deliver(peers, parcel);
        }
        client_step(peers->client, probe_at - clock_ms());
    }
    return NULL;
}

OfframpStatus courier_start(Peers *peers) {
    TRY(client_create(&peers->client));
    const int error = pthread_create(&peers->courier, NULL, run, peers);
    if (!error)
        return OFFRAMP_OK;
    client_destroy(peers->client);
    peers->client = NULL;
    return FAIL(OFFRAMP_SYSTEM, "cannot start a thread: %s", strerror(error));
}

void courier_stop(Peers *peers) {
    if (!peers->client)
        return;
    pthread_mutex_lock(&peers->lock);
    atomic_store(&peers->is_closing, true);
    client_wake(peers->client);
    pthread_mutex_unlock(&peers->lock);
    pthread_join(peers->courier, NULL);
    client_destroy(peers->client);
}
