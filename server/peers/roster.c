#include "server/peers/roster.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "clients/c/client.h"
#include "proto/json.h"
#include "server/node/names.h"

static const ApiPeer *find(const ApiPeers *list, const char *name) {
    for (size_t i = 0; i < list->n_peers; i++)
        if (strcmp(list->peers[i]->name, name) == 0)
            return list->peers[i];
    return NULL;
}

static OfframpStatus check(const ApiPeers *list) {
    if (list->n_peers > MOST_PEERS)
        return FAIL(OFFRAMP_IMPOSSIBLE, "a node can have %d peers", MOST_PEERS);
    for (size_t i = 0; i < list->n_peers; i++) {
        const ApiPeer *peer = list->peers[i];
        TRY(check_plain_name("a peer", peer->name));
        if (find(list, peer->name) != peer)
            return FAIL(OFFRAMP_INVALID, "peer %s is listed twice", peer->name);
        const OfframpStatus status = client_check_node(&(ClientNode){.url = peer->url, .key = peer->key});
        if (status != OFFRAMP_OK)
            return FAIL(status, "peer %s: %s", peer->name, offramp_error());
    }
    return OFFRAMP_OK;
}

OfframpStatus roster_read(const char *json, Roster *roster) {
    *roster = (Roster){0};
    roster->json = region_string(&roster->region, json);
    roster->stated = API_NEW(&roster->region, peers);
    if (!roster->json || !roster->stated)
        return FAIL_NO_MEMORY();
    TRY(message_from_text(&roster->stated->base, json, strlen(json), &roster->region));
    for (size_t i = 0; i < roster->stated->n_peers; i++)
        if (roster->stated->peers[i]->key && !*roster->stated->peers[i]->key)
            roster->stated->peers[i]->key = NULL;
    return check(roster->stated);
}

static char *key_for(const Roster *old, const ApiPeer *peer) {
    if (peer->key)
        return *peer->key ? peer->key : NULL;
    // A key never follows a name to another address.
    const ApiPeer *before = find(old->stated, peer->name);
    return before && strcmp(before->url, peer->url) == 0 ? before->key : NULL;
}

OfframpStatus roster_revise(const Roster *old, const ApiPeers *wanted, Roster *roster) {
    *roster = (Roster){0};
    TRY(check(wanted));
    ApiPeer keyed[MOST_PEERS], *pointers[MOST_PEERS];
    ApiPeers list = *wanted;
    list.peers = pointers;
    for (size_t i = 0; i < list.n_peers; i++) {
        keyed[i] = *wanted->peers[i];
        keyed[i].key = key_for(old, &keyed[i]);
        pointers[i] = &keyed[i];
    }
    char *json = message_to_text(&list.base);
    const OfframpStatus status = json ? roster_read(json, roster) : FAIL_NO_MEMORY();
    free(json);
    return status;
}

OfframpStatus roster_show(const Roster *roster, Region *region, ApiPeers **shown) {
    ApiPeers *list = *shown = API_NEW(region, peers);
    TRY(list ? message_from_text(&list->base, roster->json, strlen(roster->json), region) : FAIL_NO_MEMORY());
    for (size_t i = 0; i < list->n_peers; i++)
        list->peers[i]->key = NULL;
    return OFFRAMP_OK;
}
