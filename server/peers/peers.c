#include "server/peers/peers.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/fail.h"
#include "server/peers/roster.h"

struct Peers {
    SettingsStore *store;
    pthread_mutex_t lock;
    Roster roster;
};

static OfframpStatus restore(void *context, const char *name, const char *json) {
    (void)name;
    Peers *peers = context;
    region_free(&peers->roster.region);
    return roster_read(json, &peers->roster);
}

OfframpStatus peers_open(SettingsStore *store, Peers **opened) {
    Peers *peers = *opened = malloc(sizeof *peers);
    if (!peers)
        return FAIL_NO_MEMORY();
    *peers = (Peers){store, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(restore(peers, "", "{\"peers\":[]}"));
    return settings_store_each(store, PEERS_KIND, restore, peers);
}

void peers_close(Peers *peers) {
    if (peers)
        region_free(&peers->roster.region);
    free(peers);
}

OfframpStatus peers_get(Peers *peers, Region *region, ApiPeers **list, const char **etag) {
    pthread_mutex_lock(&peers->lock);
    *etag = settings_store_etag(peers->store, peers->roster.json, region);
    const OfframpStatus status = *etag ? roster_show(&peers->roster, region, list) : FAIL_NO_MEMORY();
    pthread_mutex_unlock(&peers->lock);
    return status;
}

OfframpStatus peers_put(Peers *peers, const ApiPeers *list) {
    Roster roster;
    OfframpStatus status = roster_revise(&peers->roster, list, &roster);
    if (status == OFFRAMP_OK)
        status = settings_store_put(peers->store, PEERS_KIND, "", roster.json);
    if (status == OFFRAMP_OK) {
        pthread_mutex_lock(&peers->lock);
        const Roster old = peers->roster;
        peers->roster = roster;
        roster = old;
        pthread_mutex_unlock(&peers->lock);
    }
    region_free(&roster.region);
    return status;
}
