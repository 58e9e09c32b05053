#include "server/access/tls.h"

#include <string.h>

#include "base/fail.h"

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

OfframpStatus tls_open(const char *certificate, const char *key, Tls *tls) {
    *tls = (Tls){certificate, key, .priorities = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"};
    if (!strstr(certificate, "BEGIN CERTIFICATE"))
        return FAIL(OFFRAMP_INVALID, "--tls-cert holds no certificate in PEM");
    if (!strstr(key, "PRIVATE KEY") || strstr(key, "ENCRYPTED"))
        return FAIL(OFFRAMP_INVALID, "--tls-key must hold a private key in PEM, with no passphrase");
    const gnutls_datum_t chain = datum_of(certificate), secret = datum_of(key);
    int code = gnutls_certificate_allocate_credentials(&tls->credentials);
    if (code >= 0)
        code = gnutls_certificate_set_x509_key_mem(tls->credentials, &chain, &secret, GNUTLS_X509_FMT_PEM);
    return code >= 0
               ? OFFRAMP_OK
               : FAIL(OFFRAMP_INVALID, "cannot use --tls-cert and --tls-key: %s", gnutls_strerror(code));
}

void tls_close(Tls *tls) {
    if (tls->credentials)
        gnutls_certificate_free_credentials(tls->credentials);
}
