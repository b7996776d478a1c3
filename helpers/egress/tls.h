/* The two handshakes of a connection whose TLS ends here. Both agree on HTTP/1.1. */
#pragma once

#include "helpers/egress/peer.h"

typedef gnutls_certificate_credentials_t Credentials;

/* The system's authorities and, unless FILE is NULL, those in it. Any thread may use them. */
typedef struct Trust Trust;
Trust *tls_load_trust(const char *file, GError **error);

/* From the texts of a certificate and its key. They must outlive the peer that uses them. */
Credentials tls_load_identity(const char *certificate, const char *key, GError **error);

/* Fails unless the upstream proves to be HOST. */
bool tls_dial(Peer *upstream, const char *host, Trust *trust, GError **error);
bool tls_answer(Peer *guest, Credentials identity, GError **error);
