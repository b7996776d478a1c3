/* The secrets of all tenants. A TENANT of "" is the operator. Any thread may call. */
#pragma once

#include "daemon/service/event/events.h"
#include "daemon/service/secret/secret-policy.h"
#include "daemon/service/vault.h"
#include "daemon/store/secret-rows.h"

typedef struct Secrets Secrets;

/* KEY_PATH may be NULL, for a file in the state directory. */
Secrets *secrets_new(Store *store, Events *events, const char *state_dir, const char *key_path);

/* SECRETS owns the results. */
Vault *secrets_vault(const Secrets *secrets);
Events *secrets_events(const Secrets *secrets);

/* Borrows all that it points to. It has a value or a command, which runs as hutchd's user. */
typedef struct {
    const char *tenant, *name;
    SecretPolicySpec terms; /* if this is empty, the secret keeps the policy that it has */
    const char *value, *command;
    int64_t expires_ms; /* of what the command prints, or 0 */
} SecretSpec;

/* Makes a secret or replaces it. A new policy always needs a new value, so that nobody can redirect
 * a value that they do not know. */
SecretRow *secrets_set(Secrets *secrets, const Actor *actor, const SecretSpec *spec,
                       GError **error);

SecretRow *secrets_find(Secrets *secrets, const char *tenant, const char *name, GError **error);

/* An array that owns its SecretRows. A SCOPE of NULL has every tenant's. */
GPtrArray *secrets_list(Secrets *secrets, const char *scope, GError **error);

bool secrets_remove(Secrets *secrets, const Actor *actor, const char *tenant, const char *name,
                    GError **error);

/* The present value, for hutch-egress alone. The caller frees it. */
char *secrets_reveal(Secrets *secrets, const SecretRow *row, GError **error);

/* A new object: see secret-policy.h. */
json_object *secret_policy_of(const SecretRow *row);

/* What a guest sees instead of the value. The caller frees it. */
char *secret_placeholder(const SecretRow *row);
