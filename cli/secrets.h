// The files that hold a node's keys and its certificate.
#ifndef OFFRAMP_CLI_SECRETS_H
#define OFFRAMP_CLI_SECRETS_H

#include <limits.h>

#include "server/access/access.h"
#include "server/access/tls.h"

typedef struct {
    const char *key_files[KEY_ROLES], *certificate_file, *tls_key_file; // NULL unless given.
    Tls tls;
    char temporary_key_file[PATH_MAX];
    Region region;
} Secrets;

// Gives NULL if there is no certificate.
OfframpStatus secrets_open_tls(Secrets *secrets, const Tls **tls);

bool secrets_have_key_file(const Secrets *secrets);

// Reads the keys from their files. If no key then has the role admin, it makes one and writes it to a file,
// never to the log.
OfframpStatus secrets_provide_keys(Secrets *secrets, Keys *keys, const char *state_dir);

void secrets_close(Secrets *secrets);

#endif
