/*
 * Tenants, their API keys, and the limits on their requests. Any thread may call.
 *
 * Whatever a key creates belongs to its tenant. A look-up takes a scope: a tenant's name, or NULL
 * for the operator at the management socket, who sees everything.
 */
#pragma once

#include "daemon/store/tenant-rows.h"

enum {
    TENANT_MAX_CONCURRENT_REQUESTS = 256
};

typedef struct Tenants Tenants;

Tenants *tenants_open(Store *store, GError **error);

/* Makes the tenant if it is new, and sets each of its quotas that is not negative in CHANGES. */
TenantRow *tenants_put(Tenants *tenants, const char *name, const Quotas *changes, GError **error);

#define QUOTAS_UNCHANGED ((Quotas){-1, -1, -1, -1, -1, -1})

TenantRow *tenants_find(Tenants *tenants, const char *name, GError **error);

/* None for a name that is no tenant's. */
Quotas tenants_quotas(Tenants *tenants, const char *name);

/* Fails while the tenant has a request under way, or IS_UNUSED(name, context) fails. */
typedef bool (*UnusedCheck)(const char *name, void *context, GError **error);
bool tenants_remove(Tenants *tenants, const char *name, UnusedCheck is_unused, void *context,
                    GError **error);

/* Makes the tenant if it is new. *KEY, which the caller frees, cannot be had again. */
KeyRow *tenants_create_key(Tenants *tenants, const char *name, const char *label, char **key,
                           GError **error);

/* Returns the row that the key had. */
KeyRow *tenants_revoke_key(Tenants *tenants, const char *id, GError **error);
bool tenants_have_key(Tenants *tenants, const char *id);

/* Arrays that own their rows, oldest first. */
GPtrArray *tenants_list(Tenants *tenants, GError **error);
GPtrArray *tenants_list_keys(Tenants *tenants, GError **error);

/* A tenant's leave to make one request. Hold it until the request is over. */
typedef struct Pass Pass;

/* KEY may be NULL. Fails with ERROR_UNAUTHORIZED or ERROR_RATE_LIMITED. */
Pass *tenants_admit_key(Tenants *tenants, const char *key, GError **error);

/* The id within a key that has been admitted. It is no secret. */
char *key_id_of(const char *key);

/* For a request that something other than a key has authorised. */
Pass *tenants_admit(Tenants *tenants, const char *name, GError **error);

const char *pass_tenant(const Pass *pass);
void pass_return(Pass *pass);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, pass_return)

/* Takes the same time wherever the two differ. GIVEN may be NULL. */
bool secret_equal(const char *expected, const char *given);
