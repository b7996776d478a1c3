#include "daemon/service/secret/secrets.h"

#include "common/files.h"
#include "common/ids.h"
#include "common/timestamp.h"
#include "daemon/service/secret/lease.h"

enum {
    MAX_SECRETS = 1000, /* of one tenant */
    DEFAULT_EXPIRES_MS = 5 * 60 * 1000,
};

struct Secrets {
    Store *store;
    Events *events;
    Vault *vault;

    GMutex lock;        /* serializes changes */
    GHashTable *leases; /* by the sealed command, which no two versions share */
};

Secrets *secrets_new(Store *store, Events *events, const char *state_dir, const char *key_path)
{
    Secrets *secrets = g_new0(Secrets, 1);
    g_autofree char *usual_key_path = files_path(state_dir, "secret-key");

    secrets->store = store;
    secrets->events = events;
    secrets->vault = vault_new(key_path ?: usual_key_path);
    secrets->leases =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)lease_unref);
    return secrets;
}

Vault *secrets_vault(const Secrets *secrets)
{
    return secrets->vault;
}

Events *secrets_events(const Secrets *secrets)
{
    return secrets->events;
}

json_object *secret_policy_of(const SecretRow *row)
{
    return message_parse(row->terms, strlen(row->terms), NULL) ?: json_object_new_object();
}

char *secret_placeholder(const SecretRow *row)
{
    return g_strconcat("hutch-secret-", row->name, NULL);
}

/* A value is sealed together with its policy. So someone who can change the database, but lacks the
 * key, cannot send the value elsewhere. */
static char *purpose_of(const SecretRow *row)
{
    return g_strjoin("\n", row->is_command ? "command" : "value", row->id, row->terms, NULL);
}

static char *id_of(const char *tenant, const char *name)
{
    return g_strjoin("/", tenant, name, NULL);
}

SecretRow *secrets_find(Secrets *secrets, const char *tenant, const char *name, GError **error)
{
    g_autofree char *id = id_of(tenant, name);
    g_autoptr(GPtrArray) rows = store_secret_with_id(secrets->store, id, error);

    if (rows && rows->len == 0)
        fail(error, ERROR_NOT_FOUND, "there is no secret '%.80s'", name);
    return rows && rows->len ? g_ptr_array_steal_index(rows, 0) : NULL;
}

GPtrArray *secrets_list(Secrets *secrets, const char *scope, GError **error)
{
    return store_secrets(secrets->store, scope, error);
}

static void emit_change(Secrets *secrets, const Actor *actor, const char *type,
                        const SecretRow *row)
{
    auto_json json_object *policy = secret_policy_of(row);
    json_object *details =
        event_details("secret", row->name, "host", message_string(policy, "host", NULL), NULL);

    message_set_int(details, "version", row->version);
    events_emit(secrets->events,
                (Event){.type = type, .tenant = row->tenant, .actor = actor, .details = details});
}

/* The row as it is stored, or else a new one of version 0. */
static SecretRow *find_or_create(Secrets *secrets, const SecretSpec *spec, GError **error)
{
    g_autoptr(GPtrArray) rows = secrets_list(secrets, spec->tenant, error);

    if (!rows)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        if (g_str_equal(((SecretRow *)rows->pdata[i])->name, spec->name))
            return g_ptr_array_steal_index(rows, i);
    if (rows->len >= MAX_SECRETS) {
        fail(error, ERROR_QUOTA, "a tenant has %d secrets at most", MAX_SECRETS);
        return NULL;
    }

    SecretRow row = {.id = id_of(spec->tenant, spec->name),
                     .tenant = g_strdup(spec->tenant),
                     .name = g_strdup(spec->name)};
    return g_memdup2(&row, sizeof row);
}

static bool set_policy(SecretRow *row, const SecretPolicySpec *spec, GError **error)
{
    if (!spec->host && !row->terms)
        return fail(error, ERROR_INVALID, "a new secret needs the host that it is for (--host)");
    if (!spec->host)
        return !(spec->header || spec->basic_user || spec->env || spec->methods || spec->paths) ||
               fail(error, ERROR_INVALID,
                    "to change more than the value, give the host too (--host)");

    auto_json json_object *policy = secret_policy_new(row->name, spec, error);
    if (!policy)
        return false;
    g_free(row->terms);
    row->terms = g_strdup(message_text(policy, NULL));
    return true;
}

static bool set_content(Secrets *secrets, SecretRow *row, const char *content, GError **error)
{
    g_autofree char *purpose = purpose_of(row);

    if (row->sealed)
        g_hash_table_remove(secrets->leases, row->sealed);
    g_free(row->sealed);
    return (row->sealed = vault_seal(secrets->vault, purpose, content, error));
}

static SecretRow *put(Secrets *secrets, const SecretSpec *spec, const char *content, Lease *lease,
                      GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&secrets->lock);
    g_autoptr(SecretRow) row = find_or_create(secrets, spec, error);

    if (!row || !set_policy(row, &spec->terms, error))
        return NULL;
    row->is_command = lease != NULL;
    row->expires_ms = lease ? spec->expires_ms ?: DEFAULT_EXPIRES_MS : 0;
    row->version++;
    row->updated_at = now_ms();
    row->created_at = row->created_at ?: row->updated_at;
    if (!set_content(secrets, row, content, error) || !store_put_secret(secrets->store, row, error))
        return NULL;
    if (lease)
        g_hash_table_insert(secrets->leases, g_strdup(row->sealed), lease_ref(lease));
    return g_steal_pointer(&row);
}

static bool check_source(const SecretSpec *spec, GError **error)
{
    if (!spec->value == !spec->command)
        return fail(error, ERROR_INVALID, "a secret takes either a value or a command");
    return spec->command || !spec->expires_ms ||
           fail(error, ERROR_INVALID, "only what a command prints can expire");
}

/* A command is tried at once, so that its author sees it fail. */
SecretRow *secrets_set(Secrets *secrets, const Actor *actor, const SecretSpec *spec, GError **error)
{
    if (!id_check_name("secret", spec->name, error) || !check_source(spec, error))
        return NULL;

    g_autoptr(Lease) lease =
        spec->command ? lease_new(spec->command, spec->expires_ms ?: DEFAULT_EXPIRES_MS) : NULL;
    g_autofree char *value = lease ? lease_value(lease, error) : value_clean(spec->value, error);
    SecretRow *row = value ? put(secrets, spec, spec->command ?: value, lease, error) : NULL;

    if (row)
        emit_change(secrets, actor, "secret.set", row);
    return row;
}

bool secrets_remove(Secrets *secrets, const Actor *actor, const char *tenant, const char *name,
                    GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&secrets->lock);
    g_autoptr(SecretRow) row = secrets_find(secrets, tenant, name, error);

    if (!row || !store_delete_secret(secrets->store, row->id, error))
        return false;
    g_hash_table_remove(secrets->leases, row->sealed);
    emit_change(secrets, actor, "secret.removed", row);
    return true;
}

static Lease *find_lease(Secrets *secrets, const SecretRow *row, const char *command)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&secrets->lock);
    Lease *lease = g_hash_table_lookup(secrets->leases, row->sealed);

    if (!lease) {
        lease = lease_new(command, row->expires_ms);
        g_hash_table_insert(secrets->leases, g_strdup(row->sealed), lease);
    }
    return lease_ref(lease);
}

char *secrets_reveal(Secrets *secrets, const SecretRow *row, GError **error)
{
    g_autofree char *purpose = purpose_of(row);
    g_autofree char *content = vault_unseal(secrets->vault, purpose, row->sealed, error);

    if (!content || !row->is_command)
        return g_steal_pointer(&content);

    g_autoptr(Lease) lease = find_lease(secrets, row, content);
    char *value = lease_value(lease, NULL);
    if (!value)
        fail(error, ERROR_FAILED, "its command failed: set it again to see why");
    return value;
}
