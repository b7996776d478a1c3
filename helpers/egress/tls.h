/* The two handshakes of a connection whose TLS ends here. */
#pragma once

#include "helpers/egress/alpn.h"
#include "helpers/egress/peer.h"

typedef gnutls_certificate_credentials_t Credentials;

/* The system's authorities and, unless FILE is NULL, those in it. Any thread may use them. */
typedef struct TrustStore TrustStore;
TrustStore *tls_load_trust(const char *file, GError **error);

/* From the texts of a certificate and its key. They must outlive the peer that uses them. */
Credentials tls_load_identity(const char *certificate, const char *key, GError **error);

/* What a server says to an offer of HTTP. */
typedef enum {
    ALPN_NO_ANSWER, /* the connection failed before it could say */
    ALPN_IGNORED,
    ALPN_DECLINED,
    ALPN_ACCEPTED,
} AlpnAnswer;

/* Fails unless the upstream proves to be HOST. It sets *ANSWER even then. */
bool tls_connect(Peer *upstream, const char *host, TrustStore *trust, HttpVersions offer,
                 AlpnAnswer *answer, GError **error);
bool tls_accept(Peer *guest, const char *host, Credentials identity, HttpVersions offer,
                GError **error);

/* The version that the handshake agreed on, or 0. */
HttpVersions tls_agreed_version(const Peer *peer);
