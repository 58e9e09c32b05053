#include "server/grpc/wire.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TLS_RECORD_BYTES = 16 * 1024 };

bool wire_open(Wire *wire, int socket, const Tls *tls) {
    static const gnutls_datum_t http2 = {(unsigned char *)"h2", 2};
    *wire = (Wire){.socket = socket, .is_shaking_hands = tls != NULL};
    if (!tls)
        return true;
    gnutls_session_t session;
    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) != GNUTLS_E_SUCCESS)
        return false;
    wire->tls = session;
    gnutls_transport_set_int(session, socket);
    return gnutls_priority_set_direct(session, tls->priorities, NULL) == GNUTLS_E_SUCCESS &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials) == GNUTLS_E_SUCCESS &&
           gnutls_alpn_set_protocols(session, &http2, 1, 0) == GNUTLS_E_SUCCESS;
}

void wire_close(Wire *wire) {
    if (wire->tls && !wire->is_shaking_hands)
        gnutls_bye(wire->tls, GNUTLS_SHUT_WR);
    gnutls_deinit(wire->tls);
    close(wire->socket);
}

static ssize_t read_records(Wire *wire, uint8_t *bytes, size_t room) {
    if (wire->is_shaking_hands) {
        const int outcome = gnutls_handshake(wire->tls);
        if (outcome != GNUTLS_E_SUCCESS)
            return gnutls_error_is_fatal(outcome) ? -1 : 0;
        wire->is_shaking_hands = false;
    }
    // Each read has room for a whole record, so nothing is left inside GnuTLS, where epoll cannot see it.
    size_t size = 0;
    while (room - size >= TLS_RECORD_BYTES) {
        const ssize_t got = gnutls_record_recv(wire->tls, bytes + size, room - size);
        if (got <= 0)
            return size > 0 || got == GNUTLS_E_AGAIN ? (ssize_t)size : -1;
        size += (size_t)got;
    }
    return (ssize_t)size;
}

ssize_t wire_read(Wire *wire, uint8_t *bytes, size_t room) {
    if (wire->tls)
        return read_records(wire, bytes, room);
    const ssize_t size = recv(wire->socket, bytes, room, 0);
    if (size > 0)
        return size;
    return size < 0 && errno == EAGAIN ? 0 : -1;
}

ssize_t wire_write(Wire *wire, const void *bytes, size_t size) {
    if (wire->is_shaking_hands)
        return 0;
    const ssize_t sent = wire->tls ? gnutls_record_send(wire->tls, bytes, size)
                                   : send(wire->socket, bytes, size, MSG_NOSIGNAL);
    if (sent >= 0)
        return sent;
    return (wire->tls ? sent == GNUTLS_E_AGAIN : errno == EAGAIN) ? 0 : -1;
}

bool wire_awaits_room(const Wire *wire, bool has_unsent) {
    return wire->is_shaking_hands ? gnutls_record_get_direction(wire->tls) == 1 : has_unsent;
}
