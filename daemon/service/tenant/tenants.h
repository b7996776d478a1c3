/*
 * Tenants, their API keys, and the limits on their requests. Any thread may call.
 *
 * Whatever a key creates belongs to its tenant. A look-up takes a scope: a tenant's name, or NULL
 * for the operator at the management socket, who sees everything.
 */
#pragma once

#include "common/errors.h"
#include "daemon/store/tenant-rows.h"

enum {
    TENANT_MAX_CONCURRENT_REQUESTS = 256
};

typedef struct Tenants Tenants;

/* Ends a request whose key has been revoked. It is called under a lock, so it must not block. */
typedef void (*RevokeRequest)(const void *request);

Tenants *tenants_open(Store *store, RevokeRequest revoke, GError **error);

/* Makes the tenant if it is new, and sets each of its quotas that is not negative in CHANGES. */
TenantRow *tenants_put(Tenants *tenants, const char *name, const Quotas *changes, GError **error);

#define QUOTAS_UNCHANGED ((Quotas){-1, -1, -1, -1, -1, -1, -1})

TenantRow *tenants_find(Tenants *tenants, const char *name, GError **error);

/* All zero if there is no such tenant. */
Quotas tenants_quotas(Tenants *tenants, const char *name);

/* Fails while the tenant has a request under way, or IS_UNUSED(name, context) fails. */
typedef bool (*UnusedCheck)(const char *name, void *context, GError **error);
bool tenants_remove(Tenants *tenants, const char *name, UnusedCheck is_unused, void *context,
                    GError **error);

/* Makes the tenant if it is new. *KEY, which the caller frees, is not stored and cannot be shown
 * again. */
KeyRow *tenants_create_key(Tenants *tenants, const char *name, const char *label, char **key,
                           GError **error);

/* Ends the requests that hold a KeyUse of the key, and returns the row that it had. */
KeyRow *tenants_revoke_key(Tenants *tenants, const char *id, GError **error);
bool tenants_have_key(Tenants *tenants, const char *id);

/* Arrays that own their rows, oldest first. */
GPtrArray *tenants_list(Tenants *tenants, GError **error);
GPtrArray *tenants_list_keys(Tenants *tenants, GError **error);

/*
 * One request's use of a key. The handler holds it until it is done. Revoking the key passes
 * REQUEST to the RevokeRequest function, unless REQUEST is NULL. These fail with ERROR_UNAUTHORIZED
 * or ERROR_RATE_LIMITED.
 */
typedef struct KeyUse KeyUse;

/* KEY may be NULL. */
KeyUse *tenants_admit_api_key(Tenants *tenants, const char *key, const void *request,
                              GError **error);

/* For a request that has shown a token or a signed URL that was given to the key with that ID. */
KeyUse *tenants_admit_token(Tenants *tenants, const char *id, const void *request, GError **error);

/* The same for a preview's visitor, who counts against no limit and has no key_use_tenant(). */
KeyUse *tenants_admit_visitor(Tenants *tenants, const char *id, const void *request,
                              GError **error);

/* The id within a key that has been admitted. The id is not secret. */
char *key_id_of(const char *key);

const char *key_use_tenant(const KeyUse *use);
const char *key_use_key(const KeyUse *use);
void key_use_end(KeyUse *use);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeyUse, key_use_end)

/* Compares in constant time. GIVEN may be NULL. */
bool secret_equal(const char *expected, const char *given);
