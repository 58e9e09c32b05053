#include "server/access/keys.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/escapes.h"
#include "base/fail.h"
#include "base/timestamp.h"
#include "proto/json.h"

#define KIND "key"
#define ADMIN_NAME "admin"
#define SECRET_PREFIX "ofr_"

// A key is 192 random bits, so a fast hash with no salt protects it.
enum { MOST_KEYS = 256, RANDOM_BYTES = 24, HASH_BYTES = 32, HASH_TEXT_BYTES = 2 * HASH_BYTES + 1 };

enum { SHORTEST_GIVEN_BYTES = 32, LONGEST_GIVEN_BYTES = 512 };

typedef struct {
    Grant grant;
    char name[PLAIN_NAME_BYTES + 1];
    char hash[HASH_TEXT_BYTES];
    char created_at[TIMESTAMP_BYTES]; // Empty for a key from the operator's file.
} Key;

struct Keys {
    SettingsStore *store;
    // A change holds the first throughout, and the second only once the disk has been written.
    pthread_mutex_t change_lock, lock;
    Key keys[MOST_KEYS + KEY_ROLES]; // Those from files always have room.
    int count;
    int64_t last_serial;
};

const char *role_name(Role role) {
    static const char *const names[] = {
        [ROLE_ADMIN] = "admin", [ROLE_READ] = "read", [ROLE_DETECT] = "detect"};
    return names[role];
}

static OfframpStatus role_parse(const char *name, Role *role) {
    for (*role = ROLE_ADMIN; *role <= ROLE_DETECT; ++*role)
        if (strcmp(name, role_name(*role)) == 0)
            return OFFRAMP_OK;
    return FAIL(OFFRAMP_INVALID, "role must be detect, read or admin");
}

static OfframpStatus hash_secret(const char *secret, char text[HASH_TEXT_BYTES]) {
    uint8_t hash[HASH_BYTES];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, strlen(secret), hash) < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot hash a key");
    hex_write(hash, sizeof hash, text);
    return OFFRAMP_OK;
}

static Key *key_named(Keys *keys, const char *name) {
    for (Key *key = keys->keys; key < keys->keys + keys->count; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static int count_admins(const Keys *keys) {
    int count = 0;
    for (int i = 0; i < keys->count; i++)
        count += keys->keys[i].grant.role == ROLE_ADMIN;
    return count;
}

static void add(Keys *keys, const Key *key) {
    pthread_mutex_lock(&keys->lock);
    keys->keys[keys->count] = *key;
    keys->keys[keys->count++].grant.serial = ++keys->last_serial;
    pthread_mutex_unlock(&keys->lock);
}

static OfframpStatus drop(Keys *keys, Key *key) {
    TRY(settings_store_put(keys->store, KIND, key->name, NULL));
    pthread_mutex_lock(&keys->lock);
    memmove(key, key + 1, (size_t)(keys->keys + --keys->count - key) * sizeof *key);
    pthread_mutex_unlock(&keys->lock);
    return OFFRAMP_OK;
}

static OfframpStatus restore(void *context, const char *name, const char *text) {
    Keys *keys = context;
    json_auto_t *json = json_loads(text, 0, NULL);
    const char *role, *source, *hash, *created_at;
    Key key = {0};
    if (keys->count > MOST_KEYS ||
        json_unpack(json, "{s:s, s:s, s:s, s:s}", "role", &role, "source", &source, "sha256", &hash,
                    "created_at", &created_at) != 0 ||
        role_parse(role, &key.grant.role) != OFFRAMP_OK)
        return FAIL(OFFRAMP_INVALID, "the stored key \"%s\" is damaged", name);
    snprintf(key.name, sizeof key.name, "%s", name);
    snprintf(key.grant.source, sizeof key.grant.source, "%s", source);
    snprintf(key.hash, sizeof key.hash, "%s", hash);
    snprintf(key.created_at, sizeof key.created_at, "%s", created_at);
    add(keys, &key);
    return OFFRAMP_OK;
}

static OfframpStatus save(Keys *keys, const Key *key) {
    json_auto_t *json = json_pack("{s:s, s:s, s:s, s:s}", "role", role_name(key->grant.role), "source",
                                  key->grant.source, "sha256", key->hash, "created_at", key->created_at);
    char *text = json_to_text(json);
    const OfframpStatus status =
        text ? settings_store_put(keys->store, KIND, key->name, text) : FAIL_NO_MEMORY();
    free(text);
    return status;
}

OfframpStatus keys_open(SettingsStore *store, Keys **opened) {
    Keys *keys = calloc(1, sizeof *keys);
    if (!keys)
        return FAIL_NO_MEMORY();
    keys->store = store;
    pthread_mutex_init(&keys->change_lock, NULL);
    pthread_mutex_init(&keys->lock, NULL);
    const OfframpStatus status = settings_store_each(store, KIND, restore, keys);
    if (status == OFFRAMP_OK)
        *opened = keys;
    else
        keys_close(keys);
    return status;
}

void keys_close(Keys *keys) {
    free(keys);
}

static OfframpStatus put_in_force(Keys *keys, Key *key, const char *secret) {
    TRY(hash_secret(secret, key->hash));
    timestamp_format(clock_read_ms(CLOCK_REALTIME), key->created_at);
    TRY(save(keys, key));
    add(keys, key);
    return OFFRAMP_OK;
}

static OfframpStatus check_given_secret(Keys *keys, const char *secret) {
    bool fits = strlen(secret) >= SHORTEST_GIVEN_BYTES && strlen(secret) <= LONGEST_GIVEN_BYTES;
    for (const char *c = secret; *c; c++)
        fits &= *c > ' ' && *c <= '~';
    if (!fits)
        return FAIL(OFFRAMP_INVALID, "key must be %d to %d ASCII characters with no spaces",
                    SHORTEST_GIVEN_BYTES, LONGEST_GIVEN_BYTES);
    Grant grant;
    return keys_find(keys, secret, &grant) ? FAIL(OFFRAMP_CONFLICT, "another key has that secret")
                                           : OFFRAMP_OK;
}

// Gives a key that has its name and grant a secret, and puts it in force.
static OfframpStatus issue(Keys *keys, Key *key, Region *region, char **secret) {
    uint8_t random[RANDOM_BYTES];
    *secret = REGION_NEW(region, char, sizeof SECRET_PREFIX + 2 * sizeof random);
    if (!*secret)
        return FAIL_NO_MEMORY();
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL(OFFRAMP_SYSTEM, "cannot get random bytes for a key: %m");
    hex_write(random, sizeof random, stpcpy(*secret, SECRET_PREFIX));
    return put_in_force(keys, key, *secret);
}

OfframpStatus keys_adopt(Keys *keys, Role role, const char *secret) {
    Key key = {.grant.role = role}, *made = key_named(keys, role_name(role));
    snprintf(key.name, sizeof key.name, "%s", role_name(role));
    TRY(hash_secret(secret, key.hash));
    Grant other;
    if (keys_find(keys, secret, &other) && other.role != role)
        return FAIL(OFFRAMP_CONFLICT, "the %s key is also one with the role %s; each role needs its own",
                    key.name, role_name(other.role));
    if (made && role != ROLE_ADMIN)
        return FAIL(OFFRAMP_CONFLICT,
                    "there is already a key named \"%s\"; revoke it before using --%s-key-file", key.name,
                    key.name);
    if (made)
        TRY(drop(keys, made));
    add(keys, &key);
    return OFFRAMP_OK;
}

OfframpStatus keys_ensure_admin(Keys *keys, Region *region, const char **secret) {
    Key key = {.grant.role = ROLE_ADMIN, .name = ADMIN_NAME};
    *secret = NULL;
    return count_admins(keys) > 0 ? OFFRAMP_OK : issue(keys, &key, region, (char **)secret);
}

bool keys_find(Keys *keys, const char *secret, Grant *grant) {
    char hash[HASH_TEXT_BYTES];
    *grant = (Grant){0};
    if (hash_secret(secret, hash) != OFFRAMP_OK)
        return false;
    pthread_mutex_lock(&keys->lock);
    for (const Key *key = keys->keys; key < keys->keys + keys->count; key++)
        if (gnutls_memcmp(key->hash, hash, sizeof hash) == 0)
            *grant = key->grant;
    pthread_mutex_unlock(&keys->lock);
    return grant->serial != 0;
}

bool keys_still_hold(Keys *keys, const Grant *grant) {
    bool found = false;
    pthread_mutex_lock(&keys->lock);
    for (int i = 0; !found && i < keys->count; i++)
        found = keys->keys[i].grant.serial == grant->serial;
    pthread_mutex_unlock(&keys->lock);
    return found;
}

static OfframpStatus describe(const Key *key, Region *region, ApiKey **described) {
    Key *copy = region_copy(region, key, sizeof *key);
    ApiKey *reply = *described = API_NEW(region, key);
    if (!copy || !reply)
        return FAIL_NO_MEMORY();
    reply->name = copy->name;
    reply->role = (char *)role_name(copy->grant.role);
    reply->source = *copy->grant.source ? copy->grant.source : NULL;
    reply->created_at = *copy->created_at ? copy->created_at : NULL;
    return OFFRAMP_OK;
}

static OfframpStatus create(Keys *keys, Key *key, char *secret, Region *region, ApiKey **created) {
    if (strcmp(key->name, ADMIN_NAME) == 0)
        return FAIL(OFFRAMP_CONFLICT, "the name \"" ADMIN_NAME "\" is kept for the node's first key");
    if (key_named(keys, key->name))
        return FAIL(OFFRAMP_CONFLICT, "there is already a key named \"%s\"; revoke it first", key->name);
    if (keys->count >= MOST_KEYS)
        return FAIL(OFFRAMP_IMPOSSIBLE, "there are %d keys, which is the limit; revoke one first", MOST_KEYS);
    if (secret)
        TRY(check_given_secret(keys, secret));
    TRY(secret ? put_in_force(keys, key, secret) : issue(keys, key, region, &secret));
    TRY(describe(key, region, created));
    (*created)->key = region_string(region, secret);
    return OFFRAMP_OK;
}

OfframpStatus keys_create(Keys *keys, const ApiNewKey *request, Region *region, ApiKey **created) {
    Key key = {0};
    TRY(check_plain_name("a key", request->name));
    TRY(role_parse(request->role ? request->role : "", &key.grant.role));
    TRY(check_source_name(request->source));
    snprintf(key.name, sizeof key.name, "%s", request->name);
    snprintf(key.grant.source, sizeof key.grant.source, "%s", request->source ? request->source : "");
    pthread_mutex_lock(&keys->change_lock);
    const OfframpStatus status = create(keys, &key, request->key, region, created);
    pthread_mutex_unlock(&keys->change_lock);
    return status;
}

static OfframpStatus revoke_key(Keys *keys, Key *key, Region *region, ApiKey **revoked) {
    // The name is not repeated, because it may be the key itself, sent by mistake.
    if (!key)
        return FAIL(OFFRAMP_NOT_FOUND, "no key has that name");
    if (!*key->created_at)
        return FAIL(OFFRAMP_CONFLICT, "that key comes from --%s-key-file; change the file and restart",
                    key->name);
    if (key->grant.role == ROLE_ADMIN && count_admins(keys) == 1)
        return FAIL(OFFRAMP_CONFLICT, "that is the only admin key; make another first");
    TRY(describe(key, region, revoked));
    return drop(keys, key);
}

OfframpStatus keys_revoke(Keys *keys, const char *name, Region *region, ApiKey **revoked) {
    pthread_mutex_lock(&keys->change_lock);
    const OfframpStatus status = revoke_key(keys, name ? key_named(keys, name) : NULL, region, revoked);
    pthread_mutex_unlock(&keys->change_lock);
    return status;
}

OfframpStatus keys_list(Keys *keys, Region *region, ApiKeys **list) {
    ApiKeys *reply = *list = API_NEW(region, keys);
    if (!reply || !(reply->keys = REGION_NEW(region, ApiKey *, MOST_KEYS + KEY_ROLES)))
        return FAIL_NO_MEMORY();
    OfframpStatus status = OFFRAMP_OK;
    pthread_mutex_lock(&keys->lock);
    for (int i = 0; status == OFFRAMP_OK && i < keys->count; i++)
        status = describe(&keys->keys[i], region, &reply->keys[reply->n_keys++]);
    pthread_mutex_unlock(&keys->lock);
    return status;
}
