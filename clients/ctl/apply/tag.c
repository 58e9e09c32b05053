#include "clients/ctl/apply/tag.h"

#include <gnutls/crypto.h>
#include <string.h>

#include "clients/ctl/memory.h"

#define PREFIX "offrampctl-"

enum { DIGEST_BYTES = 32, TAG_DIGITS = 12 };

char *keyed_digest(Region *region, const char *key, const char *text) {
    unsigned char digest[DIGEST_BYTES];
    key = key ? key : "";
    const int failed = gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, strlen(key), text, strlen(text), digest);
    char *hex = must(failed ? NULL : REGION_NEW(region, char, 2 * sizeof digest + 1));
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return hex;
}

char *tag_of(Region *region, const char *key, const char *text) {
    return text_of(region, PREFIX "%.*s", TAG_DIGITS, keyed_digest(region, key, text));
}

bool tag_is_ours(const char *tag) {
    return tag && strncmp(tag, PREFIX, strlen(PREFIX)) == 0;
}
