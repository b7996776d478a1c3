#include "daemon/tenant/tenants.h"

#include "daemon/store/ids.h"
#include "proto/scope.h"

#include <gnutls/gnutls.h>

/* A key is the prefix that E2B's clients insist on, an id that is no secret, and a secret. */
#define KEY_PREFIX "e2b_"

enum {
    KEY_ID_LENGTH = 8,
    KEY_LENGTH = sizeof KEY_PREFIX - 1 + KEY_ID_LENGTH + ID_LENGTH,
};

/* A Pass is the tenant itself, which is not removed while any is out. */
struct Pass {
    Tenants *owner;
    char *name;
    int64_t created_at;
    Quotas quotas;
    unsigned passes;

    /* A token bucket that holds a second's worth, kept as the time when it will be full. */
    int64_t refilled_at;
};

typedef struct Pass Tenant;

struct Tenants {
    Store *store;
    pthread_mutex_t lock;
    GHashTable *by_name; /* of Tenant */
    GHashTable *keys;    /* of KeyRow, by id */
};

static void tenant_free(void *tenant)
{
    g_free(((Tenant *)tenant)->name);
    g_free(tenant);
}

static void remember(Tenants *tenants, const TenantRow *row)
{
    Tenant *tenant = g_hash_table_lookup(tenants->by_name, row->name);

    if (!tenant) {
        tenant = g_new0(Tenant, 1);
        tenant->owner = tenants;
        tenant->name = g_strdup(row->name);
        tenant->created_at = row->created_at;
        g_hash_table_insert(tenants->by_name, tenant->name, tenant);
    }
    tenant->quotas = row->quotas;
}

static void remember_key(Tenants *tenants, const KeyRow *row)
{
    KeyRow *own = key_row_copy(row);

    g_hash_table_insert(tenants->keys, own->id, own);
}

Tenants *tenants_open(Store *store, GError **error)
{
    g_autoptr(GPtrArray) rows = store_tenants(store, error);
    g_autoptr(GPtrArray) keys = rows ? store_keys(store, error) : NULL;

    if (!keys)
        return NULL;

    Tenants *tenants = g_new(Tenants, 1);
    *tenants = (Tenants){
        .store = store,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tenant_free),
        .keys = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)key_row_free),
    };
    for (guint i = 0; i < rows->len; i++)
        remember(tenants, rows->pdata[i]);
    for (guint i = 0; i < keys->len; i++)
        remember_key(tenants, keys->pdata[i]);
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
        .created_at = tenant ? tenant->created_at : g_get_real_time() / 1000,
        .quotas = {changed(old.sandboxes, changes->sandboxes), changed(old.cpus, changes->cpus),
                   changed(old.memory_mb, changes->memory_mb),
                   changed(old.stored_mb, changes->stored_mb),
                   changed(old.requests_per_second, changes->requests_per_second),
                   changed(old.budget_cents, changes->budget_cents)},
    };

    if (!id_check_name("tenant", name, error) || !store_put_tenant(tenants->store, &row, error))
        return NULL;
    remember(tenants, &row);
    return tenant_row_copy(&row);
}

TenantRow *tenants_put(Tenants *tenants, const char *name, const Quotas *changes, GError **error)
{
    LOCK_SCOPE(&tenants->lock);
    return put(tenants, name, changes, error);
}

TenantRow *tenants_find(Tenants *tenants, const char *name, GError **error)
{
    LOCK_SCOPE(&tenants->lock);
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

bool tenants_remove(Tenants *tenants, const char *name, UnusedCheck is_unused, void *context,
                    GError **error)
{
    LOCK_SCOPE(&tenants->lock);
    const Tenant *tenant = find(tenants, name, error);

    if (!tenant || !is_unused(name, context, error))
        return false;
    if (tenant->passes > 0)
        return fail(error, ERROR_CONFLICT,
                    "the tenant %s has requests under way: revoke its keys first", name);
    if (!store_delete_tenant(tenants->store, name, error))
        return false;
    g_hash_table_foreach_remove(tenants->keys, belongs_to, (void *)name);
    g_hash_table_remove(tenants->by_name, name);
    return true;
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
    LOCK_SCOPE(&tenants->lock);
    g_autoptr(TenantRow) tenant = put(tenants, name, &QUOTAS_UNCHANGED, error);
    g_autofree char *id = unused_key_id(tenants);
    g_autofree char *secret = id_new();

    *key = g_strconcat(KEY_PREFIX, id, secret, NULL);

    g_autofree char *hash = hash_key(*key);
    KeyRow row = {id, (char *)name, hash, (char *)label, g_get_real_time() / 1000};
    if (!tenant || !store_put_key(tenants->store, &row, error))
        return NULL;
    remember_key(tenants, &row);
    return key_row_copy(&row);
}

KeyRow *tenants_revoke_key(Tenants *tenants, const char *id, GError **error)
{
    LOCK_SCOPE(&tenants->lock);
    KeyRow *row = g_hash_table_lookup(tenants->keys, id);

    if (!row)
        fail(error, ERROR_NOT_FOUND,
             "no key has that id: it is the %d characters after '" KEY_PREFIX "'", KEY_ID_LENGTH);
    return row && store_delete_key(tenants->store, id, error) &&
                   g_hash_table_steal(tenants->keys, id)
               ? row
               : NULL;
}

bool tenants_have_key(Tenants *tenants, const char *id)
{
    LOCK_SCOPE(&tenants->lock);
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

static bool take_token(Tenant *tenant)
{
    int64_t rate = tenant->quotas.requests_per_second, now = g_get_monotonic_time();
    int64_t refilled_at = MAX(tenant->refilled_at, now) + (rate ? G_USEC_PER_SEC / rate : 0);

    if (refilled_at > now + G_USEC_PER_SEC)
        return false;
    tenant->refilled_at = refilled_at;
    return true;
}

static bool check_admissible(Tenant *tenant, GError **error)
{
    if (!tenant)
        return fail(error, ERROR_UNAUTHORIZED, "the API key is missing, wrong or revoked");
    if (tenant->passes >= TENANT_MAX_CONCURRENT_REQUESTS)
        return fail(error, ERROR_RATE_LIMITED,
                    "the tenant has %d requests under way, which is the limit",
                    TENANT_MAX_CONCURRENT_REQUESTS);
    return take_token(tenant) ||
           fail(error, ERROR_RATE_LIMITED, "the tenant's limit is %ld requests a second",
                tenant->quotas.requests_per_second);
}

static Pass *admit(Tenant *tenant, GError **error)
{
    if (!check_admissible(tenant, error) || !tenant)
        return NULL;
    tenant->passes++;
    return tenant;
}

char *key_id_of(const char *key)
{
    return g_strndup(key + strlen(KEY_PREFIX), KEY_ID_LENGTH);
}

Pass *tenants_admit_key(Tenants *tenants, const char *key, GError **error)
{
    if (!key || strlen(key) != KEY_LENGTH)
        return admit(NULL, error);

    g_autofree char *id = key_id_of(key);
    g_autofree char *hash = hash_key(key);

    LOCK_SCOPE(&tenants->lock);
    const KeyRow *row = g_hash_table_lookup(tenants->keys, id);
    return admit(row && secret_equal(row->hash, hash) ? find(tenants, row->tenant, NULL) : NULL,
                 error);
}

Pass *tenants_admit(Tenants *tenants, const char *name, GError **error)
{
    LOCK_SCOPE(&tenants->lock);
    return admit(find(tenants, name, NULL), error);
}

const char *pass_tenant(const Pass *pass)
{
    return pass->name;
}

void pass_return(Pass *pass)
{
    LOCK_SCOPE(&pass->owner->lock);
    pass->passes--;
}
