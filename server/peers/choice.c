// Which peer, if any, a frame should go to.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "server/peers/answer.h"
#include "server/peers/state.h"

// A frame stays, or goes to a peer that is listed earlier, unless it gains this much.
#define LEAST_GAIN 0.002
// A frame that would be refused takes any answer, and a floor path needs about this share of the best's time.
#define FLOOR_TIME_SHARE 0.25

typedef struct {
    const ApiOffer *offer;
    bool is_comparable;
    double quality; // With no pressure, on the scale of the parcel's model.
} Match;

static const char *missing_label(const ApiOffer *offer, const OfframpModelInfo *info) {
    for (int i = 0; i < info->label_count; i++)
        if (label_place((const char *const *)offer->labels, (int)offer->n_labels, info->labels[i], i) < 0)
            return info->labels[i];
    return NULL;
}

// An operator would otherwise not learn why a peer that is up gets no frames.
static const ApiOffer *find_offer(Peer *peer, const Parcel *parcel) {
    const OfframpModelInfo *info = parcel->model->info;
    const char *task = info->task == OFFRAMP_DETECTOR ? "detector" : "classifier",
               *name = parcel->request.model;
    const ApiOffer *offer = NULL;
    for (size_t i = 0; peer->offers && i < peer->offers->n_offers; i++)
        if (strcmp(peer->offers->offers[i]->model, name) == 0 &&
            strcmp(peer->offers->offers[i]->task, task) == 0)
            offer = peer->offers->offers[i];
    const char *missing = offer ? missing_label(offer, info) : NULL;
    if (peer->link.is_up && !offer)
        snprintf(peer->error, sizeof peer->error, "it has no %s named %s", task, name);
    else if (peer->link.is_up && missing)
        snprintf(peer->error, sizeof peer->error, "its model %s lacks the label \"%.64s\"", name, missing);
    else if (peer->link.is_up)
        *peer->error = '\0';
    return missing ? NULL : offer;
}

// A model whose accuracy was measured in another way, or not at all, is taken to equal this node's.
static bool match(Peer *peer, const Parcel *parcel, Match *found) {
    const ApiOffer *offer = found->offer = find_offer(peer, parcel);
    if (!offer)
        return false;
    const Tradeoffs *z = &parcel->model->z;
    found->is_comparable = offer->has_accuracy && offer->metric && offer->data &&
                           tradeoffs_know_accuracy(z) && strcmp(offer->metric, z->metric) == 0 &&
                           strcmp(offer->data, z->data) == 0;
    found->quality = found->is_comparable ? offer->accuracy : tradeoffs_quality(z, tradeoffs_best(z));
    return found->is_comparable || !parcel->states_accuracy;
}

static bool reaches(double quality, double accuracy) {
    return quality >= accuracy - ACCURACY_TOLERANCE;
}

bool peers_reach_target(Peers *peers, const Parcel *parcel) {
    bool reached = false;
    pthread_mutex_lock(&peers->lock);
    Circle *circle = SLIST_FIRST(&peers->circles);
    Match found;
    for (Peer *peer = circle->members; peer < circle->members + circle->count; peer++)
        reached |= match(peer, parcel, &found) && reaches(found.quality, parcel->request.target_accuracy);
    pthread_mutex_unlock(&peers->lock);
    return reached;
}

double peer_allowance_ms(const Peer *peer, const Parcel *parcel, size_t bytes, double now) {
    const bool is_listed = peer->circle == SLIST_FIRST(&peer->circle->peers->circles);
    return is_listed ? link_allowance_ms(&peer->link, now, bytes, parcel->give_up_at - now) : -1;
}

static bool can_take(Peer *peer, const Parcel *parcel, double now, Match *found) {
    const double allowance_ms = peer_allowance_ms(peer, parcel, parcel->expected_bytes, now);
    if (allowance_ms <= 0 || !match(peer, parcel, found) ||
        !reaches(found->quality, parcel->request.min_accuracy))
        return false;
    const double needed_ms = found->offer->ms * (isnan(parcel->local_quality) ? FLOOR_TIME_SHARE : 1);
    return allowance_ms >= needed_ms;
}

static void address(Parcel *parcel, Peer *peer, const Match *found) {
    ApiDetectRequest *request = &parcel->request;
    parcel->peer = peer;
    snprintf(parcel->peer_name, sizeof parcel->peer_name, "%s", peer->stated->name);
    parcel->size = CLAMP(found->offer->size, 1, MAX_PATH_SIZE);
    parcel->is_comparable = found->is_comparable;
    request->has_min_accuracy &= found->is_comparable;
    request->has_target_accuracy &= reaches(found->quality, request->target_accuracy);
    parcel->usual_accuracy = API_GET(request, target_accuracy, API_GET(found->offer, accuracy, NAN));
}

bool peers_address(Peers *peers, Parcel *parcel, double now) {
    double best = isnan(parcel->local_quality) ? -1 : parcel->local_quality;
    Peer *chosen = NULL;
    Match found, best_match;
    pthread_mutex_lock(&peers->lock);
    Circle *circle = SLIST_FIRST(&peers->circles);
    for (Peer *peer = circle->members; peer < circle->members + circle->count; peer++) {
        if (!can_take(peer, parcel, now, &found))
            continue;
        const double quality = found.quality * (1 - peer->link.loss);
        if (quality > best + LEAST_GAIN) {
            best = quality;
            chosen = peer;
            best_match = found;
        }
    }
    if (chosen) {
        address(parcel, chosen, &best_match);
        link_note_sent(&chosen->link, now);
    }
    pthread_mutex_unlock(&peers->lock);
    return chosen != NULL;
}
