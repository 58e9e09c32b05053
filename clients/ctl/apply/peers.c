#include "clients/ctl/apply/peers.h"

#include <string.h>

#include "clients/ctl/apply/tag.h"
#include "clients/ctl/memory.h"

// A peer's admin key must not reach other nodes. One that follows from it can be worked out again in each
// round, and is the same for every node behind one name. NULL if the peer needs none from us.
static char *derived_key(Region *region, const Entry *peer) {
    return peer->is_peer && peer->node.key && !peer->peer_key
               ? text_of(region, "ofr_%.48s", keyed_digest(region, peer->node.key, "a key for offloading"))
               : NULL;
}

static json_t *shown_peers(const ApiPeers *list) {
    json_t *urls = must(json_object());
    for (size_t i = 0; i < list->n_peers; i++)
        json_object_set_new(urls, list->peers[i]->name, json_string(list->peers[i]->url));
    return must(json_pack("{s:o, s:s*}", "peers", urls, "tag", list->tag));
}

void apply_peers(Site *site) {
    const Entry *entry = site->member->entry;
    const ApiPeers *held = site->peers->reply;
    if (entry->peer_count == 0 && (held->n_peers == 0 || !(entry->peers || tag_is_ours(held->tag))))
        return;
    Region *region = site->round->region;
    ApiPeers *wanted = must(API_NEW(region, peers));
    wanted->n_peers = (size_t)entry->peer_count;
    wanted->peers = must(API_NEW_LIST(region, peer, entry->peer_count));
    for (int i = 0; i < entry->peer_count; i++) {
        const Entry *peer = entry->peers[i];
        const char *key = peer->peer_key ? peer->peer_key : derived_key(region, peer);
        wanted->peers[i]->name = (char *)peer->name;
        wanted->peers[i]->url = (char *)peer->peer_url;
        wanted->peers[i]->key = (char *)(key ? key : "");
    }
    if (wanted->n_peers)
        wanted->tag = tag_of(region, entry->node.key, text_of_message(region, &wanted->base));
    json_auto_t *from = shown_peers(held), *to = shown_peers(wanted);
    if (!json_equal(from, to))
        site_change(site, "offload", json_incref(from), json_incref(to),
                    &(Ask){{"PUT", "/v1/peers", .json = text_of_message(region, &wanted->base),
                            .if_match = site->peers->etag},
                           .type = API_TYPE(peers)});
}

static void change_key(Site *site, const char *name, const char *body) {
    json_t *role = must(json_pack("{s:s}", "role", "detect"));
    const ClientRequest create = {"POST", "/v1/keys", .json = body},
                        revoke = {"DELETE", "/v1/keys/", .name = name};
    site_change(site, text_of(site->round->region, "key %s", name), body ? NULL : role, body ? role : NULL,
                &(Ask){body ? create : revoke, .type = API_TYPE(key)});
}

void apply_peer_key(Site *site) {
    Region *region = site->round->region;
    const ApiKeys *held = site->keys->reply;
    ApiNewKey *wanted = must(API_NEW(region, new_key));
    wanted->role = "detect";
    wanted->key = derived_key(region, site->member->entry);
    wanted->name = wanted->key ? tag_of(region, wanted->key, "its name") : "";
    bool is_missing = wanted->key;
    for (size_t i = 0; i < held->n_keys; i++) {
        const ApiKey *key = held->keys[i];
        if (strcmp(key->name, wanted->name) == 0)
            is_missing = false;
        else if (tag_is_ours(key->name) && strcmp(key->role, wanted->role) == 0)
            change_key(site, key->name, NULL);
    }
    if (is_missing)
        change_key(site, wanted->name, text_of_message(region, &wanted->base));
}
