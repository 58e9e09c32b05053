// The node's certificate, for both of its ports.
#ifndef OFFRAMP_SERVER_ACCESS_TLS_H
#define OFFRAMP_SERVER_ACCESS_TLS_H

#include <gnutls/gnutls.h>

#include "base/status.h"

typedef struct {
    const char *certificate, *key; // In PEM. The certificate may be followed by its chain.
    const char *priorities;
    gnutls_certificate_credentials_t credentials;
} Tls;

// Checks that the two belong together. The texts must outlast it. Close it after a failure too.
OfframpStatus tls_open(const char *certificate, const char *key, Tls *tls);
void tls_close(Tls *tls);

#endif
