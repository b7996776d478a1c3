/* What is stored of tenants and their keys. */
#pragma once

#include "daemon/store/store.h"

/* 0 is no limit, but for isolates. The first three count running sandboxes. */
typedef struct {
    int64_t sandboxes, cpus, memory_mb;
    int64_t stored_mb;
    int64_t requests_per_second;
    int64_t budget_cents; /* per month, in hundredths of the prices' currency */
    int64_t isolates;     /* running at once; 0 grants none */
} Quotas;

typedef struct {
    char *name;
    int64_t created_at;
    Quotas quotas;
} TenantRow;

typedef struct {
    char *id;
    char *tenant;
    char *hash; /* SHA-256 of the whole key */
    char *label;
    int64_t created_at;
} KeyRow;

TenantRow *tenant_row_copy(const TenantRow *row);
void tenant_row_free(TenantRow *row);
KeyRow *key_row_copy(const KeyRow *row);
void key_row_free(KeyRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenantRow, tenant_row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeyRow, key_row_free)

bool store_put_tenant(Store *store, const TenantRow *row, GError **error);
bool store_put_key(Store *store, const KeyRow *row, GError **error);

/* Also deletes the tenant's keys and its ended sandboxes. */
bool store_delete_tenant(Store *store, const char *name, GError **error);
bool store_delete_key(Store *store, const char *id, GError **error);

/* These return arrays that own their rows, oldest first. */
GPtrArray *store_tenants(Store *store, GError **error);
GPtrArray *store_keys(Store *store, GError **error);
