#include "helpers/egress/tls.h"

#define SYSTEM_AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"
#define NO_OLD_VERSIONS "-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    DIAL_TIMEOUT_MS = 60 * 1000
};

/* Parsing the system's certificates takes longer than the rest of start-up, so it is put off until
 * their first use. */
struct TrustStore {
    GMutex lock;
    Credentials credentials;
    char *unparsed;
};

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

TrustStore *tls_load_trust(const char *file, GError **error)
{
    TrustStore trust = {0};
    int count = gnutls_certificate_allocate_credentials(&trust.credentials) ?: 1;

    if (count > 0 && file)
        count =
            gnutls_certificate_set_x509_trust_file(trust.credentials, file, GNUTLS_X509_FMT_PEM);
    if (count <= 0) {
        fail(error, ERROR_INVALID, "upstream-ca: cannot read certificates from %s: %s", file,
             count ? gnutls_strerror(count) : "there are none");
        return NULL;
    }

    /* A host without authorities can still pass TLS through. */
    g_file_get_contents(SYSTEM_AUTHORITIES, &trust.unparsed, NULL, NULL);
    return g_memdup2(&trust, sizeof trust);
}

static Credentials credentials_of(TrustStore *trust)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&trust->lock);
    g_autofree char *unparsed = g_steal_pointer(&trust->unparsed);
    gnutls_datum_t text = datum_of(unparsed ?: "");

    if (unparsed)
        gnutls_certificate_set_x509_trust_mem(trust->credentials, &text, GNUTLS_X509_FMT_PEM);
    return trust->credentials;
}

Credentials tls_load_identity(const char *certificate, const char *key, GError **error)
{
    gnutls_datum_t texts[] = {datum_of(certificate), datum_of(key)};
    Credentials identity;
    int status = gnutls_certificate_allocate_credentials(&identity);

    if (status == 0) {
        status =
            gnutls_certificate_set_x509_key_mem(identity, texts, texts + 1, GNUTLS_X509_FMT_PEM);
        if (status >= 0)
            return identity;
        gnutls_certificate_free_credentials(identity);
    }
    fail(error, ERROR_FAILED, "cannot load a certificate: %s", gnutls_strerror(status));
    return NULL;
}

static gnutls_session_t new_session(unsigned role, Credentials credentials)
{
    gnutls_datum_t protocol = datum_of("http/1.1");
    gnutls_session_t session;

    if (gnutls_init(&session, role | GNUTLS_NO_TICKETS) < 0 ||
        gnutls_set_default_priority_append(session, NO_OLD_VERSIONS, NULL, 0) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) < 0 ||
        gnutls_alpn_set_protocols(session, &protocol, 1, 0) < 0)
        g_error("cannot set up a TLS session");
    return session;
}

static bool fail_unverified(gnutls_session_t session, const char *host, GError **error)
{
    gnutls_datum_t why = {0};

    gnutls_certificate_verification_status_print(gnutls_session_get_verify_cert_status(session),
                                                 GNUTLS_CRT_X509, &why, 0);
    fail(error, ERROR_FAILED, "cannot verify %s: %s", host,
         why.data ? g_strchomp((char *)why.data) : "");
    gnutls_free(why.data);
    return false;
}

bool tls_connect(Peer *upstream, const char *host, TrustStore *trust, GError **error)
{
    gnutls_session_t session = new_session(GNUTLS_CLIENT, credentials_of(trust));

    if (!g_hostname_is_ip_address(host))
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, strlen(host));
    gnutls_session_set_verify_cert(session, host, 0);

    int status = peer_start_tls(upstream, session, deadline_after(DIAL_TIMEOUT_MS));
    if (status == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return fail_unverified(session, host, error);
    return status == 0 ||
           fail(error, ERROR_FAILED, "TLS with %s failed: %s", host, gnutls_strerror(status));
}

bool tls_accept(Peer *guest, Credentials identity, GError **error)
{
    int status = peer_start_tls(guest, new_session(GNUTLS_SERVER, identity), DEADLINE_NEVER);

    return status == 0 || fail(error, ERROR_FAILED,
                               "TLS with the guest failed, whose program may not trust hutch's "
                               "certificate authority: %s",
                               gnutls_strerror(status));
}
