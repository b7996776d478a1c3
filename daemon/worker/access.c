#include "daemon/worker/access.h"

#include "common/ids.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/worker/private.h"

static bool check_workspace(const Worker *worker, json_object *mount, const char *holder,
                            const char *key, GError **error)
{
    const char *name = message_string(mount, "name", "");
    Right needed = message_bool(mount, "read_only", false) ? RIGHT_READ : RIGHT_WRITE;
    Author deployer = {.tenant = worker->facts.tenant}, caller = deployer;

    actor_complete(&deployer.actor, holder, NULL, NULL);
    actor_complete(&caller.actor, key, NULL, NULL);

    g_autoptr(Workspace) workspace =
        workspaces_find(sandboxes_workspaces(worker->owner->sandboxes), &deployer, name, NULL);
    g_autoptr(Rights) rights = workspace ? workspace_rights(workspace, &caller) : NULL;
    return !rights || rights_least(rights) >= needed ||
           fail(error, ERROR_DENIED,
                "another key gave the worker the workspace '%s', not all of which this key may %s",
                name, right_names[needed]);
}

/* HOLDER is the key with which the version acts. */
static bool check_version(const Worker *worker, const WorkerVersionRow *version, const char *holder,
                          const char *key, GError **error)
{
    if (!*key || g_str_equal(key, holder))
        return true;

    g_auto(WorkerOptions) options = worker_options_parse(version->options);
    for (size_t i = 0; options.workspaces && i < json_object_array_length(options.workspaces); i++)
        if (!check_workspace(worker, json_object_array_get_idx(options.workspaces, i), holder, key,
                             error))
            return false;
    return true;
}

bool worker_check_caller(Worker *worker, const char *key, GError **error)
{
    g_autoptr(Deployment) current = worker_deployment(worker, error);

    return current && check_version(worker, current->version, current->key, key, error);
}

static GPtrArray *copy_versions(Worker *worker)
{
    GPtrArray *copy = g_ptr_array_new_with_free_func((GDestroyNotify)worker_version_row_free);

    HOLD(worker);
    for (guint i = 0; i < worker->versions->len; i++)
        g_ptr_array_add(copy, worker_version_row_copy(worker->versions->pdata[i]));
    return copy;
}

bool worker_check_history(Worker *worker, const char *key, GError **error)
{
    g_autoptr(GPtrArray) versions = copy_versions(worker);

    for (guint i = 0; i < versions->len; i++) {
        const WorkerVersionRow *version = versions->pdata[i];

        if (!check_version(worker, version, version->key, key, error))
            return false;
    }
    return worker_check_caller(worker, key, error);
}

/* It names its key, so checking one takes no search. */
char *worker_token(const Worker *worker, const char *key)
{
    g_autofree char *digest = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)worker->secret, strlen(worker->secret), key, -1);

    digest[ID_LENGTH] = '\0';
    return g_strconcat(worker->token_prefix, digest, key, NULL);
}

const char *worker_token_prefix(const Worker *worker)
{
    return worker->token_prefix;
}

char *worker_key_of_token(const Worker *worker, const char *token)
{
    size_t key_offset = strlen(worker->token_prefix) + ID_LENGTH;

    if (!g_str_has_prefix(token, worker->token_prefix) || strlen(token) < key_offset)
        return NULL;

    g_autofree char *expected = worker_token(worker, token + key_offset);
    return secret_equal(expected, token) ? g_strdup(token + key_offset) : NULL;
}

bool worker_is_public(Worker *worker)
{
    HOLD(worker);
    return worker->current && worker->current->is_public;
}
