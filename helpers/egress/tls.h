/* The two handshakes of a connection whose TLS ends here. Both agree on HTTP/1.1. */
#pragma once

#include "helpers/egress/peer.h"

typedef gnutls_certificate_credentials_t Credentials;

/* The system's authorities and, unless FILE is NULL, those in it. Any thread may use them. */
typedef struct TrustStore TrustStore;
TrustStore *tls_load_trust(const char *file, GError **error);

/* From the texts of a certificate and its key. They must outlive the peer that uses them. */
Credentials tls_load_identity(const char *certificate, const char *key, GError **error);

/* Fails unless the upstream proves to be HOST. */
bool tls_connect(Peer *upstream, const char *host, TrustStore *trust, GError **error);
bool tls_accept(Peer *guest, Credentials identity, GError **error);
