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

static gnutls_session_t new_session(unsigned role, Credentials credentials, HttpVersions offer)
{
    gnutls_datum_t protocols[] = {datum_of(ALPN_HTTP_2), datum_of(ALPN_HTTP_1)};
    unsigned first = offer & HTTP_2 ? 0 : 1, end = offer & HTTP_1 ? 2 : 1;
    gnutls_session_t session;

    if (gnutls_init(&session, role | GNUTLS_NO_TICKETS) < 0 ||
        gnutls_set_default_priority_append(session, NO_OLD_VERSIONS, NULL, 0) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) < 0 ||
        gnutls_alpn_set_protocols(session, protocols + first, end - first, 0) < 0)
        g_error("cannot set up a TLS session");
    return session;
}

HttpVersions tls_agreed_version(const Peer *peer)
{
    gnutls_datum_t name;

    if (!peer->tls || gnutls_alpn_get_selected_protocol(peer->tls, &name) < 0)
        return 0;
    return name.size == strlen(ALPN_HTTP_2) ? HTTP_2 : HTTP_1;
}

/* A failure that a guest could bring about, as by overloading the server, is no answer. */
static AlpnAnswer answer_of(const Peer *upstream, int status)
{
    int alert = status == GNUTLS_E_FATAL_ALERT_RECEIVED ? (int)gnutls_alert_get(upstream->tls) : -1;

    if (tls_agreed_version(upstream))
        return ALPN_ACCEPTED;
    if (alert == GNUTLS_A_NO_APPLICATION_PROTOCOL)
        return ALPN_DECLINED;

    bool has_shown_certificate = gnutls_certificate_get_peers(upstream->tls, NULL) != NULL;
    bool shares_no_cipher = alert == GNUTLS_A_HANDSHAKE_FAILURE ||
                            alert == GNUTLS_A_PROTOCOL_VERSION ||
                            status == GNUTLS_E_UNSUPPORTED_VERSION_PACKET;
    return has_shown_certificate || shares_no_cipher ? ALPN_IGNORED : ALPN_NO_ANSWER;
}

static bool verify(gnutls_session_t session, const char *host, GError **error)
{
    gnutls_datum_t why = {0};
    unsigned faults;

    if (gnutls_certificate_verify_peers3(session, host, &faults) < 0)
        faults = GNUTLS_CERT_INVALID;
    if (faults == 0)
        return true;
    gnutls_certificate_verification_status_print(faults, GNUTLS_CRT_X509, &why, 0);

    g_autofree char *advice =
        faults & GNUTLS_CERT_SIGNER_NOT_FOUND
            ? g_strdup_printf(
                  " A private authority needs hutchd's setting upstream-ca, or the rule "
                  "'passthrough %s'.",
                  host)
            : NULL;
    fail(error, ERROR_FAILED, "cannot verify %s: %s%s", host,
         why.data ? g_strchomp((char *)why.data) : "", advice ?: "");
    gnutls_free(why.data);
    return false;
}

/* The certificate is verified after the handshake, which tells the server nothing. So a server that
 * is only asked about HTTP logs no failure. */
bool tls_connect(Peer *upstream, const char *host, TrustStore *trust, HttpVersions offer,
                 AlpnAnswer *answer, GError **error)
{
    gnutls_session_t session = new_session(GNUTLS_CLIENT, credentials_of(trust), offer);

    if (!g_hostname_is_ip_address(host))
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, strlen(host));

    int status = peer_start_tls(upstream, session, deadline_after(DIAL_TIMEOUT_MS));
    *answer = answer_of(upstream, status);
    if (gnutls_certificate_client_get_request_status(session))
        upstream->advice = g_strdup_printf(
            " (it asks for a client certificate, which needs the rule 'passthrough %s')", host);
    if (status < 0)
        return fail(error, ERROR_FAILED, "TLS with %s failed: %s%s", host, gnutls_strerror(status),
                    upstream->advice ?: "");
    return verify(session, host, error);
}

bool tls_accept(Peer *guest, const char *host, Credentials identity, HttpVersions offer,
                GError **error)
{
    int status = peer_start_tls(guest, new_session(GNUTLS_SERVER, identity, offer), DEADLINE_NEVER);

    return status == 0 ||
           fail(error, ERROR_DENIED,
                "TLS with the guest failed. A program that does not trust hutch's certificate "
                "authority needs the rule 'passthrough %s'. %s",
                host, gnutls_strerror(status));
}
