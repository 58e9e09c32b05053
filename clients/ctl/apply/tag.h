// A node never shows a camera's password or a peer's key. So apply leaves a tag with each, by which it later
// tells whether the setting is its own, and whether it is still what the file says.
#ifndef OFFRAMP_CLIENTS_CTL_APPLY_TAG_H
#define OFFRAMP_CLIENTS_CTL_APPLY_TAG_H

#include <stdbool.h>

#include "base/region.h"

// HMAC-SHA-256 under a node's admin key, in hex, so whoever can only read learns nothing of the text from it.
// The key may be NULL.
char *keyed_digest(Region *region, const char *key, const char *text);

char *tag_of(Region *region, const char *key, const char *text);

// NULL is not.
bool tag_is_ours(const char *tag);

#endif
