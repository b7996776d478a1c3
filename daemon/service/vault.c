/* A sealed text is the base64 of a nonce, the ciphertext and its tag. */
#include "daemon/service/vault.h"

#include <gnutls/crypto.h>
#include <sys/stat.h>

enum {
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
};

struct Vault {
    char *key_path;
    bool had_key; /* at the start, even if a damaged one */
    GMutex lock;
    gnutls_aead_cipher_hd_t cipher; /* once the key has been read */
};

static bool check(int status, GError **error)
{
    return status >= 0 || fail(error, ERROR_FAILED, "cannot encrypt: %s", gnutls_strerror(status));
}

static bool has_key(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_size > 0;
}

/* An empty file is filled in place, since its directory may be closed to hutchd. */
static bool make_key(const char *path, GError **error)
{
    int flags = g_file_test(path, G_FILE_TEST_EXISTS) ? 0 : G_FILE_SET_CONTENTS_CONSISTENT;
    char key[KEY_BYTES];

    return check(gnutls_rnd(GNUTLS_RND_KEY, key, sizeof key), error) &&
           g_file_set_contents_full(path, key, sizeof key, flags | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

static bool load_key(Vault *vault, bool may_make, GError **error)
{
    const char *path = vault->key_path;
    g_autofree char *key = NULL;
    size_t length;

    if (vault->cipher)
        return true;
    if ((may_make && !vault->had_key && !has_key(path) && !make_key(path, error)) ||
        !g_file_get_contents(path, &key, &length, error))
        return fail_within(error, "secret-key");
    if (length != KEY_BYTES)
        return fail(error, ERROR_DAMAGED, "secret-key: %s must hold exactly %d random bytes", path,
                    KEY_BYTES);
    return check(gnutls_aead_cipher_init(&vault->cipher, GNUTLS_CIPHER_AES_256_GCM,
                                         &(gnutls_datum_t){(unsigned char *)key, length}),
                 error);
}

/* A failure to read the key is reported at each use. */
Vault *vault_new(const char *key_path)
{
    Vault *vault = g_new0(Vault, 1);

    vault->key_path = g_strdup(key_path);
    vault->had_key = has_key(key_path);
    load_key(vault, false, NULL);
    return vault;
}

char *vault_seal(Vault *vault, const char *purpose, const char *text, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&vault->lock);
    size_t length = strlen(text) + TAG_BYTES;
    g_autofree guchar *box = g_malloc(NONCE_BYTES + length);

    if (!load_key(vault, true, error) ||
        !check(gnutls_rnd(GNUTLS_RND_RANDOM, box, NONCE_BYTES), error) ||
        !check(gnutls_aead_cipher_encrypt(vault->cipher, box, NONCE_BYTES, purpose, strlen(purpose),
                                          TAG_BYTES, text, strlen(text), box + NONCE_BYTES,
                                          &length),
               error))
        return NULL;
    return g_base64_encode(box, NONCE_BYTES + length);
}

char *vault_unseal(Vault *vault, const char *purpose, const char *sealed, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&vault->lock);
    size_t size;
    g_autofree guchar *box = g_base64_decode(sealed, &size);
    g_autofree char *text = g_malloc0(size + 1);
    size_t length = size;

    if (!load_key(vault, false, error))
        return NULL;
    if (size < NONCE_BYTES + TAG_BYTES ||
        gnutls_aead_cipher_decrypt(vault->cipher, box, NONCE_BYTES, purpose, strlen(purpose),
                                   TAG_BYTES, box + NONCE_BYTES, size - NONCE_BYTES, text,
                                   &length) < 0) {
        fail(error, ERROR_DAMAGED, "it is damaged, or was stored under another secret-key");
        return NULL;
    }
    return g_steal_pointer(&text);
}
