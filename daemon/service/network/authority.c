#include "daemon/service/network/authority.h"

#include "common/files.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>

#define PURPOSE "authority"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    ISSUED_DAYS = 30,
    MAX_REMEMBERED = 4096,
    SERIAL_BYTES = 16,
    KEY_ID_BYTES = 20,
};

typedef struct {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
} KeyPair;

/* In PEM format. */
typedef struct {
    char *certificate, *key;
} Issued;

struct Authority {
    char *path;
    Vault *vault;
    GMutex lock;
    KeyPair own;
    char *certificate; /* once `own` is loaded */

    GHashTable *issued; /* by host */
    time_t forget_at;
};

static void pair_clear(KeyPair *pair)
{
    g_clear_pointer(&pair->certificate, gnutls_x509_crt_deinit);
    g_clear_pointer(&pair->key, gnutls_x509_privkey_deinit);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyPair, pair_clear)

static void issued_free(Issued *issued)
{
    g_free(issued->certificate);
    g_free(issued->key);
    g_free(issued);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Issued, issued_free)

Authority *authority_new(const char *state_dir, Vault *vault)
{
    Authority authority = {
        .path = files_path(state_dir, "secret-authority"),
        .vault = vault,
        .issued =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)issued_free),
    };

    return g_memdup2(&authority, sizeof authority);
}

/* The static functions that return int give GnuTLS's status, so `?:` stops at the first failure. */
static bool check(int status, GError **error)
{
    return status == 0 ||
           fail(error, ERROR_FAILED, "cannot make a certificate: %s", gnutls_strerror(status));
}

static int pair_init(KeyPair *pair)
{
    return gnutls_x509_crt_init(&pair->certificate) ?: gnutls_x509_privkey_init(&pair->key);
}

static int set_serial(gnutls_x509_crt_t certificate)
{
    unsigned char serial[SERIAL_BYTES] = {1};

    return gnutls_rnd(GNUTLS_RND_NONCE, serial + 1, sizeof serial - 1)
               ?: gnutls_x509_crt_set_serial(certificate, serial, sizeof serial);
}

/* Strict verifiers, such as Python's, want the ids of both keys. */
static int sign(const KeyPair *pair, const KeyPair *issuer)
{
    unsigned char own[KEY_ID_BYTES], other[KEY_ID_BYTES];
    size_t size = KEY_ID_BYTES;

    return gnutls_x509_privkey_get_key_id(pair->key, 0, own, &size)
        ?: gnutls_x509_privkey_get_key_id(issuer->key, 0, other, &size)
        ?: gnutls_x509_crt_set_subject_key_id(pair->certificate, own, size)
        ?: gnutls_x509_crt_set_authority_key_id(pair->certificate, other, size)
        ?: gnutls_x509_crt_sign2(pair->certificate, issuer->certificate, issuer->key,
                                 GNUTLS_DIG_SHA256, 0);
}

/* An EXPIRY of -1 is never. */
static int fill_certificate(KeyPair *pair, const char *name, bool is_authority, time_t expiry)
{
    unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);
    unsigned usage = is_authority ? GNUTLS_KEY_KEY_CERT_SIGN : GNUTLS_KEY_DIGITAL_SIGNATURE;

    return pair_init(pair)
        ?: gnutls_x509_privkey_generate(pair->key, GNUTLS_PK_ECDSA, curve, 0)
        ?: gnutls_x509_crt_set_key(pair->certificate, pair->key)
        ?: gnutls_x509_crt_set_version(pair->certificate, 3)
        ?: set_serial(pair->certificate)
        ?: gnutls_x509_crt_set_dn_by_oid(pair->certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                         strlen(name))
        ?: gnutls_x509_crt_set_activation_time(pair->certificate, time(NULL) - DAY_SECONDS)
        ?: gnutls_x509_crt_set_expiration_time(pair->certificate, expiry)
        ?: gnutls_x509_crt_set_basic_constraints(pair->certificate, is_authority, -1)
        ?: gnutls_x509_crt_set_key_usage(pair->certificate, usage);
}

static int set_server_name(gnutls_x509_crt_t certificate, const char *host)
{
    struct in6_addr address;
    size_t size = inet_pton(AF_INET, host, &address) == 1    ? sizeof(struct in_addr)
                  : inet_pton(AF_INET6, host, &address) == 1 ? sizeof address
                                                             : 0;

    return gnutls_x509_crt_set_subject_alt_name(
               certificate, size ? GNUTLS_SAN_IPADDRESS : GNUTLS_SAN_DNSNAME,
               size ? (const void *)&address : host, size ?: strlen(host), GNUTLS_FSAN_SET)
               ?: gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0);
}

static int export(const KeyPair *pair, char **certificate, char **key)
{
    gnutls_datum_t texts[2] = {0};
    int status = gnutls_x509_crt_export2(pair->certificate, GNUTLS_X509_FMT_PEM, &texts[0])
                     ?: gnutls_x509_privkey_export2(pair->key, GNUTLS_X509_FMT_PEM, &texts[1]);

    if (status == 0) {
        *certificate = g_strndup((char *)texts[0].data, texts[0].size);
        *key = g_strndup((char *)texts[1].data, texts[1].size);
    }
    gnutls_free(texts[0].data);
    gnutls_free(texts[1].data);
    return status;
}

/* Each authority has a name of its own, as a snapshot may carry another host's. */
static bool create(const Authority *authority, GError **error)
{
    g_auto(KeyPair) pair = {0};
    g_autofree char *name = g_strdup_printf("hutch sandbox authority %08x", g_random_int());
    g_autofree char *certificate = NULL, *key = NULL;

    if (!check(fill_certificate(&pair, name, true, -1) ?: sign(&pair, &pair) ?: export(&pair, &certificate, &key), error))
        return false;

    g_autofree char *both = g_strconcat(certificate, key, NULL);
    g_autofree char *sealed = vault_seal(authority->vault, PURPOSE, both, error);
    return sealed && g_file_set_contents_full(
                         authority->path, sealed, -1,
                         G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

static bool load(Authority *authority, GError **error)
{
    g_autofree char *sealed = NULL, *both = NULL, *key = NULL;
    KeyPair *own = &authority->own;

    if (authority->certificate)
        return true;
    if ((!g_file_test(authority->path, G_FILE_TEST_EXISTS) && !create(authority, error)) ||
        !g_file_get_contents(authority->path, &sealed, NULL, error))
        return fail_within(error, "cannot load %s", authority->path);
    if (!(both = vault_unseal(authority->vault, PURPOSE, sealed, error)))
        return fail_within(error, "put the secret-key back, or delete %s to get a new authority",
                           authority->path);

    gnutls_datum_t text = {(unsigned char *)both, strlen(both)};
    pair_clear(own);
    return check(pair_init(own)
                     ?: gnutls_x509_crt_import(own->certificate, &text, GNUTLS_X509_FMT_PEM)
                     ?: gnutls_x509_privkey_import(own->key, &text, GNUTLS_X509_FMT_PEM)
                     ?: export(own, &authority->certificate, &key),
                 error);
}

const char *authority_certificate(Authority *authority, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&authority->lock);

    return load(authority, error) ? authority->certificate : NULL;
}

static const Issued *issue(Authority *authority, const char *host, GError **error)
{
    g_auto(KeyPair) pair = {0};
    g_autoptr(Issued) issued = g_new0(Issued, 1);
    time_t expiry = time(NULL) + ISSUED_DAYS * DAY_SECONDS;

    if (!load(authority, error) ||
        !check(fill_certificate(&pair, "hutch-egress", false, expiry)
                   ?: set_server_name(pair.certificate, host)
                   ?: sign(&pair, &authority->own)
                   ?: export(&pair, &issued->certificate, &issued->key),
               error))
        return NULL;
    g_hash_table_insert(authority->issued, g_strdup(host), issued);
    return g_steal_pointer(&issued);
}

/* Guests choose the names, so there must be a limit. None is handed out when it is old. */
static void forget_if_due(Authority *authority)
{
    if (g_hash_table_size(authority->issued) < MAX_REMEMBERED && time(NULL) < authority->forget_at)
        return;
    g_hash_table_remove_all(authority->issued);
    authority->forget_at = time(NULL) + DAY_SECONDS;
}

bool authority_issue(Authority *authority, const char *host, char **certificate, char **key,
                     GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&authority->lock);

    forget_if_due(authority);

    const Issued *issued =
        g_hash_table_lookup(authority->issued, host) ?: issue(authority, host, error);
    if (issued) {
        *certificate = g_strdup(issued->certificate);
        *key = g_strdup(issued->key);
    }
    return issued != NULL;
}
