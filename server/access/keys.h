// The node's keys. It keeps only their hashes.
#ifndef OFFRAMP_SERVER_ACCESS_KEYS_H
#define OFFRAMP_SERVER_ACCESS_KEYS_H

#include <stdbool.h>

#include "proto/api.h"
#include "server/node/names.h"
#include "server/store/settings.h"

// What a call needs. A key has one of the first three, and only an admin's allows the other two as well. A
// row that names no role is for admins.
typedef enum { ROLE_ADMIN, ROLE_READ, ROLE_DETECT, ROLE_ANY_KEY, ROLE_ANYONE } Role;
enum { KEY_ROLES = ROLE_DETECT + 1 };

// What a caller's key stands for. A zeroed one is no key.
typedef struct {
    int64_t serial;
    Role role;
    char source[SOURCE_NAME_BYTES + 1]; // It may be empty.
} Grant;

// Any thread may use it.
typedef struct Keys Keys;

OfframpStatus keys_open(SettingsStore *store, Keys **opened);
void keys_close(Keys *keys);

// Makes this a key, named after its role, until the node stops. An admin's displaces the one that the node
// made.
OfframpStatus keys_adopt(Keys *keys, Role role, const char *secret);

// Makes the key named "admin" unless some key has that role. `secret` is NULL if none was needed.
OfframpStatus keys_ensure_admin(Keys *keys, Region *region, const char **secret);

// Its time does not depend on how near the secret is to any key.
bool keys_find(Keys *keys, const char *secret, Grant *grant);
bool keys_still_hold(Keys *keys, const Grant *grant);

// Only this reply ever holds the secret.
OfframpStatus keys_create(Keys *keys, const ApiNewKey *request, Region *region, ApiKey **created);
OfframpStatus keys_revoke(Keys *keys, const char *name, Region *region, ApiKey **revoked);
OfframpStatus keys_list(Keys *keys, Region *region, ApiKeys **list);

// For one of a key's roles.
const char *role_name(Role role);

#endif
