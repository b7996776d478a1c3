/* What is stored of a secret. A tenant's secrets go when the tenant does. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *id; /* TENANT/NAME */
    char *tenant, *name;
    char *terms;  /* a JSON object: see service/secret/secret-policy.h */
    char *sealed; /* the value, or the command that prints it */
    int64_t is_command, expires_ms;
    int64_t version, created_at, updated_at;
} SecretRow;

void secret_row_free(SecretRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SecretRow, secret_row_free)

bool store_put_secret(Store *store, const SecretRow *row, GError **error);
bool store_delete_secret(Store *store, const char *id, GError **error);

/* These return arrays that own their rows. A SCOPE is a tenant, or NULL for all. */
GPtrArray *store_secrets(Store *store, const char *scope, GError **error);
GPtrArray *store_secret_with_id(Store *store, const char *id, GError **error);
