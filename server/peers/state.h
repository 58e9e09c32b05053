// What the files for peers share. One lock covers it, except where a field says otherwise.
#ifndef OFFRAMP_SERVER_PEERS_STATE_H
#define OFFRAMP_SERVER_PEERS_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "clients/c/client.h"
#include "controller/link.h"
#include "server/peers/peers.h"
#include "server/peers/roster.h"

typedef struct Circle Circle;

typedef struct Peer {
    Circle *circle;
    const ApiPeer *stated;
    Link link;
    ApiOffers *offers; // The last that were heard, or NULL.
    Region offers_region;
    char error[256]; // Why it is down, or why its models did not suit the last frame.
    int64_t answered, returned;
    // Only the courier uses these.
    ClientCall *probe;
    double probe_at;
} Peer;

// One list of peers. When another takes its place, it lasts until its parcels are back.
struct Circle {
    Peers *peers;
    Roster roster;
    Peer members[MOST_PEERS];
    int count;
    SLIST_ENTRY(Circle) link;
};

struct Peers {
    SettingsStore *store;
    const char *ca_file;
    Client *client; // NULL until the courier starts.
    pthread_t courier;
    atomic_bool are_listed, is_closing;

    pthread_mutex_t lock;
    SLIST_HEAD(, Circle) circles; // The first is in force.
    STAILQ_HEAD(, Parcel) outbox;
};

// ---- peers.c

// Only the courier frees a circle while it runs.
void circle_free(Circle *circle);

// ---- courier.c

OfframpStatus courier_start(Peers *peers);
void courier_stop(Peers *peers);

// ---- choice.c

// The time that the peer may take for a parcel. It is negative if the peer should get none now.
double peer_allowance_ms(const Peer *peer, const Parcel *parcel, size_t bytes, double now);

#endif
