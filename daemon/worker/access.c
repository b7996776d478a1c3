#include "daemon/worker/access.h"

#include "common/ids.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/worker/private.h"

typedef struct {
    const char *holder; /* the key with which the version acts */
    const char *caller;
    bool needs_workspaces; /* otherwise one that the holder cannot find protects nothing */
} Access;

static bool check_workspace(const Worker *worker, json_object *mount, Access access, GError **error)
{
    const char *name = message_string(mount, "name", "");
    Right needed = message_bool(mount, "read_only", false) ? RIGHT_READ : RIGHT_WRITE;
    Author holder = {.tenant = worker->facts.tenant}, caller = holder;

    actor_complete(&holder.actor, access.holder, NULL, NULL);
    actor_complete(&caller.actor, access.caller, NULL, NULL);

    g_autoptr(Workspace) workspace =
        workspaces_find(sandboxes_workspaces(worker->owner->sandboxes), &holder, name, NULL);
    g_autoptr(Rights) rights = workspace ? workspace_rights(workspace, &caller) : NULL;
    return (rights ? rights_least(rights) >= needed : !access.needs_workspaces) ||
           fail(error, ERROR_DENIED,
                "another key gave the worker the workspace '%s', not all of which this key may %s",
                name, right_names[needed]);
}

static bool check_workspaces(const Worker *worker, const char *stored_options, Access access,
                             GError **error)
{
    g_auto(WorkerOptions) options = worker_options_parse(stored_options);

    for (size_t i = 0; options.workspaces && i < json_object_array_length(options.workspaces); i++)
        if (!check_workspace(worker, json_object_array_get_idx(options.workspaces, i), access,
                             error))
            return false;
    return true;
}

static bool needs_no_check(Access access)
{
    return !*access.caller || g_str_equal(access.caller, access.holder);
}

/* A worker whose workspace is gone must still be replaceable. */
bool worker_check_caller(Worker *worker, const char *key, GError **error)
{
    g_autoptr(Deployment) current = worker_deployment(worker, error);
    if (!current)
        return false;

    Access access = {current->key, key, .needs_workspaces = false};
    return needs_no_check(access) ||
           check_workspaces(worker, current->version->options, access, error);
}

static char *copy_options(Worker *worker, const char *version_id)
{
    HOLD(worker);
    for (guint i = 0; i < worker->versions->len; i++) {
        const WorkerVersionRow *version = worker->versions->pdata[i];

        if (g_str_equal(version->id, version_id))
            return g_strdup(version->options);
    }
    return NULL;
}

bool worker_may_show(Worker *worker, json_object *entry, const char *key)
{
    g_auto(GStrv) guard = g_strsplit(message_string(entry, "guard", ""), " ", 2);

    json_object_object_del(entry, "guard");
    if (!guard[0])
        return true;

    Access access = {guard[1] ?: "", key, .needs_workspaces = true};
    g_autofree char *options = copy_options(worker, guard[0]);
    return needs_no_check(access) || (options && check_workspaces(worker, options, access, NULL));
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
