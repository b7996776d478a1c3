#include "daemon/service/tenant/tenants.h"

#include "common/ids.h"
#include "common/timestamp.h"
#include "common/token-bucket.h"

#include <gnutls/gnutls.h>

/* A key is the prefix that E2B's clients insist on, a public id, and a secret. */
#define KEY_PREFIX "e2b_"

enum {
    KEY_ID_LENGTH = 8,
    KEY_LENGTH = sizeof KEY_PREFIX - 1 + KEY_ID_LENGTH + ID_LENGTH,
};

typedef struct {
    char *name;
    int64_t created_at;
    Quotas quotas;
    TokenBucket bucket;
    unsigned requests; /* under way. It is not removed while it has any */
    bool is_closed;    /* while its removal is being committed */
} Tenant;

struct KeyUse {
    Tenants *owner;
    Tenant *tenant; /* NULL for a visitor, who is not counted */
    char key[KEY_ID_LENGTH + 1];
    const void *request;
};

/*
 * A change holds `changing` from start to finish, including its commit. Every request takes `lock`,
 * so that is never held across I/O. Writing the tables of tenants and keys needs both locks.
 * Reading them needs either.
 */
struct Tenants {
    Store *store;
    RevokeRequest revoke;
    GMutex changing;
    GMutex lock;
    GHashTable *by_name;  /* of Tenant */
    GHashTable *keys;     /* of KeyRow, by id */
    GHashTable *key_uses; /* a set of KeyUse, guarded by `lock` alone */
};

#define CHANGE_SCOPE(tenants) \
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&(tenants)->changing)

static void tenant_free(void *tenant)
{
    g_free(((Tenant *)tenant)->name);
    g_free(tenant);
}

static void cache_tenant(Tenants *tenants, const TenantRow *row)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    Tenant *tenant = g_hash_table_lookup(tenants->by_name, row->name);

    if (!tenant) {
        tenant = g_new0(Tenant, 1);
        tenant->name = g_strdup(row->name);
        tenant->created_at = row->created_at;
        g_hash_table_insert(tenants->by_name, tenant->name, tenant);
    }
    tenant->quotas = row->quotas;
}

static void cache_key(Tenants *tenants, const KeyRow *row)
{
    KeyRow *own = key_row_copy(row);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    g_hash_table_insert(tenants->keys, own->id, own);
}

Tenants *tenants_open(Store *store, RevokeRequest revoke, GError **error)
{
    g_autoptr(GPtrArray) rows = store_tenants(store, error);
    g_autoptr(GPtrArray) keys = rows ? store_keys(store, error) : NULL;

    if (!keys)
        return NULL;

    Tenants *tenants = g_new(Tenants, 1);
    *tenants = (Tenants){
        .store = store,
        .revoke = revoke,
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tenant_free),
        .keys = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)key_row_free),
        .key_uses = g_hash_table_new(NULL, NULL),
    };
    for (guint i = 0; i < rows->len; i++)
        cache_tenant(tenants, rows->pdata[i]);
    for (guint i = 0; i < keys->len; i++)
        cache_key(tenants, keys->pdata[i]);
    return tenants;
}

static Tenant *find(Tenants *tenants, const char *name, GError **error)
{
    Tenant *tenant = g_hash_table_lookup(tenants->by_name, name);

    if (!tenant)
        fail(error, ERROR_NOT_FOUND, "there is no tenant '%.80s'", name);
    return tenant;
}

static int64_t changed(int64_t old, int64_t change)
{
    return change < 0 ? old : change;
}

static TenantRow *put(Tenants *tenants, const char *name, const Quotas *changes, GError **error)
{
    const Tenant *tenant = find(tenants, name, NULL);
    Quotas old = tenant ? tenant->quotas : (Quotas){0};
    TenantRow row = {
        .name = (char *)name,
        .created_at = tenant ? tenant->created_at : now_ms(),
        .quotas = {changed(old.sandboxes, changes->sandboxes), changed(old.cpus, changes->cpus),
                   changed(old.memory_mb, changes->memory_mb),
                   changed(old.stored_mb, changes->stored_mb),
                   changed(old.requests_per_second, changes->requests_per_second),
                   changed(old.budget_cents, changes->budget_cents),
                   changed(old.isolates, changes->isolates)},
    };

    if (!id_check_name("tenant", name, error) || !store_put_tenant(tenants->store, &row, error))
        return NULL;
    cache_tenant(tenants, &row);
    return tenant_row_copy(&row);
}

TenantRow *tenants_put(Tenants *tenants, const char *name, const Quotas *changes, GError **error)
{
    CHANGE_SCOPE(tenants);
    return put(tenants, name, changes, error);
}

TenantRow *tenants_find(Tenants *tenants, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    const Tenant *tenant = find(tenants, name, error);

    return tenant ? tenant_row_copy(&(TenantRow){tenant->name, tenant->created_at, tenant->quotas})
                  : NULL;
}

Quotas tenants_quotas(Tenants *tenants, const char *name)
{
    g_autoptr(TenantRow) row = tenants_find(tenants, name, NULL);

    return row ? row->quotas : (Quotas){0};
}

static gboolean belongs_to(void *id G_GNUC_UNUSED, void *key, void *name)
{
    return g_str_equal(((KeyRow *)key)->tenant, name);
}

static bool close_tenant(Tenants *tenants, Tenant *tenant, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    tenant->is_closed = tenant->requests == 0;
    return tenant->is_closed ||
           fail(error, ERROR_CONFLICT,
                "the tenant %s has requests under way: revoke its keys first", tenant->name);
}

bool tenants_remove(Tenants *tenants, const char *name, UnusedCheck is_unused, void *context,
                    GError **error)
{
    CHANGE_SCOPE(tenants);
    Tenant *tenant = find(tenants, name, error);

    /* The first check avoids refusing the requests of a tenant that is in use. Only the second,
     * once no request can start, is conclusive. */
    if (!tenant || !is_unused(name, context, error) || !close_tenant(tenants, tenant, error))
        return false;

    bool removed =
        is_unused(name, context, error) && store_delete_tenant(tenants->store, name, error);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    tenant->is_closed = false;
    if (removed) {
        g_hash_table_foreach_remove(tenants->keys, belongs_to, (void *)name);
        g_hash_table_remove(tenants->by_name, name);
    }
    return removed;
}

/* A key is random throughout, so a plain hash is as good as a slow one. */
static char *hash_key(const char *key)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
}

static char *unused_key_id(Tenants *tenants)
{
    for (;;) {
        g_autofree char *id = id_new();

        id[KEY_ID_LENGTH] = '\0';
        if (!g_hash_table_contains(tenants->keys, id))
            return g_steal_pointer(&id);
    }
}

KeyRow *tenants_create_key(Tenants *tenants, const char *name, const char *label, char **key,
                           GError **error)
{
    CHANGE_SCOPE(tenants);
    g_autoptr(TenantRow) tenant = put(tenants, name, &QUOTAS_UNCHANGED, error);
    g_autofree char *id = unused_key_id(tenants);
    g_autofree char *secret = id_new();

    *key = g_strconcat(KEY_PREFIX, id, secret, NULL);

    g_autofree char *hash = hash_key(*key);
    KeyRow row = {id, (char *)name, hash, (char *)label, now_ms()};
    if (!tenant || !store_put_key(tenants->store, &row, error))
        return NULL;
    cache_key(tenants, &row);
    return key_row_copy(&row);
}

static void revoke_if_of_key(void *member, void *value G_GNUC_UNUSED, void *id)
{
    const KeyUse *use = member;

    if (use->request && g_str_equal(use->key, id))
        use->owner->revoke(use->request);
}

KeyRow *tenants_revoke_key(Tenants *tenants, const char *id, GError **error)
{
    CHANGE_SCOPE(tenants);
    KeyRow *row = g_hash_table_lookup(tenants->keys, id);

    if (!row)
        fail(error, ERROR_NOT_FOUND,
             "no key has that id: it is the %d characters after '" KEY_PREFIX "'", KEY_ID_LENGTH);
    if (!row || !store_delete_key(tenants->store, id, error))
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    g_hash_table_steal(tenants->keys, id);
    g_hash_table_foreach(tenants->key_uses, revoke_if_of_key, row->id);
    return row;
}

bool tenants_have_key(Tenants *tenants, const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    return g_hash_table_contains(tenants->keys, id);
}

GPtrArray *tenants_list(Tenants *tenants, GError **error)
{
    return store_tenants(tenants->store, error);
}

GPtrArray *tenants_list_keys(Tenants *tenants, GError **error)
{
    return store_keys(tenants->store, error);
}

bool secret_equal(const char *expected, const char *given)
{
    size_t length = strlen(expected);

    return given && strlen(given) == length && gnutls_memcmp(expected, given, length) == 0;
}

static bool count_request(Tenant *tenant, GError **error)
{
    int64_t limit = tenant->quotas.requests_per_second;

    if (tenant->is_closed)
        return fail(error, ERROR_UNAUTHORIZED, "the tenant is being removed");
    if (tenant->requests >= TENANT_MAX_CONCURRENT_REQUESTS)
        return fail(error, ERROR_RATE_LIMITED,
                    "the tenant has %d requests under way, which is the limit",
                    TENANT_MAX_CONCURRENT_REQUESTS);
    if (limit && !token_bucket_take(&tenant->bucket, (TokenRate){limit, limit}, 1, 1))
        return fail(error, ERROR_RATE_LIMITED, "the tenant's limit is %ld requests a second",
                    limit);
    tenant->requests++;
    return true;
}

/* Needs the lock. */
static KeyUse *admit(Tenants *tenants, const KeyRow *key, bool is_counted, const void *request,
                     GError **error)
{
    Tenant *tenant = is_counted ? find(tenants, key->tenant, NULL) : NULL;

    if (tenant && !count_request(tenant, error))
        return NULL;

    KeyUse *use = g_new(KeyUse, 1);
    *use = (KeyUse){.owner = tenants, .tenant = tenant, .request = request};
    g_strlcpy(use->key, key->id, sizeof use->key);
    g_hash_table_add(tenants->key_uses, use);
    return use;
}

char *key_id_of(const char *key)
{
    return g_strndup(key + strlen(KEY_PREFIX), KEY_ID_LENGTH);
}

KeyUse *tenants_admit_api_key(Tenants *tenants, const char *key, const void *request,
                              GError **error)
{
    bool is_well_formed = key && strlen(key) == KEY_LENGTH;
    g_autofree char *id = is_well_formed ? key_id_of(key) : NULL;
    g_autofree char *hash = is_well_formed ? hash_key(key) : NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    const KeyRow *row = id ? g_hash_table_lookup(tenants->keys, id) : NULL;
    if (row && secret_equal(row->hash, hash))
        return admit(tenants, row, true, request, error);
    fail(error, ERROR_UNAUTHORIZED, "the API key is missing, wrong or revoked");
    return NULL;
}

static KeyUse *admit_by_id(Tenants *tenants, const char *id, bool is_counted, const void *request,
                           GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tenants->lock);
    const KeyRow *row = g_hash_table_lookup(tenants->keys, id);

    if (row)
        return admit(tenants, row, is_counted, request, error);
    fail(error, ERROR_UNAUTHORIZED, "the API key behind this token or URL has been revoked");
    return NULL;
}

KeyUse *tenants_admit_token(Tenants *tenants, const char *id, const void *request, GError **error)
{
    return admit_by_id(tenants, id, true, request, error);
}

KeyUse *tenants_admit_visitor(Tenants *tenants, const char *id, const void *request, GError **error)
{
    return admit_by_id(tenants, id, false, request, error);
}

const char *key_use_tenant(const KeyUse *use)
{
    return use->tenant->name;
}

const char *key_use_key(const KeyUse *use)
{
    return use->key;
}

void key_use_end(KeyUse *use)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&use->owner->lock);
    if (use->tenant)
        use->tenant->requests--;
    g_hash_table_remove(use->owner->key_uses, use);
    g_free(use);
}
