#include "daemon/front/e2b/signers.h"

#include "common/token-bucket.h"

enum {
    MAX_RECENT = 64,
    /* Addresses share this many limits by their hash, so many addresses take no more memory. */
    LIMIT_COUNT = 256,
};

static const TokenRate failed_search_rate = {.per_second = 5, .capacity = 5};

struct Signers {
    Sandboxes *sandboxes;

    GMutex lock;
    GPtrArray *recent; /* of TokenRow, newest first */

    GMutex searching; /* so that searches take one core at most */
    TokenBucket failures[LIMIT_COUNT];
};

Signers *signers_new(Sandboxes *sandboxes)
{
    Signers *signers = g_new0(Signers, 1);

    signers->sandboxes = sandboxes;
    signers->recent = g_ptr_array_new_with_free_func((GDestroyNotify)token_row_free);
    return signers;
}

static gboolean is_same_token(const void *a, const void *b)
{
    return g_str_equal(((const TokenRow *)a)->token, ((const TokenRow *)b)->token);
}

void signers_expect(Signers *signers, const TokenRow *token)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&signers->lock);
    guint index = MAX_RECENT - 1;

    if (g_ptr_array_find_with_equal_func(signers->recent, token, is_same_token, &index) ||
        signers->recent->len == MAX_RECENT)
        g_ptr_array_remove_index(signers->recent, index);
    g_ptr_array_insert(signers->recent, 0, token_row_copy(token));
}

static TokenRow *find_recent(Signers *signers, const Signature *signature)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&signers->lock);

    for (guint i = 0; i < signers->recent->len; i++)
        if (signature_is_by(signers->recent->pdata[i], signature))
            return token_row_copy(signers->recent->pdata[i]);
    return NULL;
}

static TokenRow *search(Signers *signers, const Signature *signature, const char *peer,
                        GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&signers->searching);
    TokenBucket *failures = &signers->failures[g_str_hash(peer) % LIMIT_COUNT];

    if (token_bucket_available(failures, failed_search_rate) == 0) {
        fail(error, ERROR_RATE_LIMITED, "too many wrong signatures have come from this address");
        return NULL;
    }

    TokenRow *found = sandboxes_find_token(signers->sandboxes, signature_is_by, signature, error);
    if (!found)
        token_bucket_take(failures, failed_search_rate, 1, 1);
    return found;
}

TokenRow *signers_find(Signers *signers, const Signature *signature, const char *peer,
                       GError **error)
{
    TokenRow *found = find_recent(signers, signature) ?: search(signers, signature, peer, error);

    if (found)
        signers_expect(signers, found);
    return found;
}
