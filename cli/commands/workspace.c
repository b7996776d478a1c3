/* Making workspaces, and deciding who may do what with them. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/notices.h"
#include "common/errors.h"
#include "common/quantity.h"

#include <inttypes.h>
#include <string.h>

#define KEY_PREFIX "e2b_"

enum {
    KEY_ID_LENGTH = 8
};

bool read_mount(const char *text, json_object *values, const char *member, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    json_object *mount = json_object_new_object();

    json_object_array_add(message_member(values, member, json_type_array)
                              ?: message_add_array(values, member),
                          mount);
    if (!parts[0] || !*parts[0])
        return fail(error, ERROR_INVALID, "the workspace's name is missing");
    message_set_string(mount, "name", parts[0]);
    for (char **part = parts + 1; *part; part++) {
        bool is_read_only = g_ascii_strcasecmp(*part, "ro") == 0;

        if (**part == '/' && part == parts + 1)
            message_set_string(mount, "path", *part);
        else if (!part[1] && (is_read_only || g_ascii_strcasecmp(*part, "rw") == 0))
            message_set_bool(mount, "read_only", is_read_only);
        else
            return fail(error, ERROR_INVALID, "'%s' is not of the form NAME[:/PATH][:ro]", text);
    }
    return true;
}

static const Option owner_options[] = {
    {"tenant", 0, "NAME", read_text, "tenant", "for the operator: make it that tenant's"},
    {0},
};

static const Option limit_options[] = {
    {"max-size", 0, "SIZE", read_bytes, "max_bytes", "most that a version may hold (default 4G)"},
    {"max-files", 0, "N", read_count, "max_files", "most files and folders (default 200000)"},
    {0},
};

static const Option prune_options[] = {
    {"keep", 0, "N", read_count, "keep", "keep the newest N versions"},
    {"older-than", 0, "DUR", read_duration, "older_than_ms", "keep those that are younger"},
    {0},
};

static Request posting(const Invocation *invocation, const char *action, json_object *body)
{
    return (Request){
        .method = "POST", .route = {"workspaces", invocation->arguments[0], action}, .json = body};
}

static bool create(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();

    message_set_string(body, "name", invocation->arguments[0]);
    options_copy(owner_options, invocation->options, body);
    options_copy(limit_options, invocation->options, body);
    return command_print(invocation,
                         &(Request){.method = "POST", .route = {"workspaces"}, .json = body}, "id",
                         error);
}

static bool inspect(Invocation *invocation, GError **error)
{
    return command_show(invocation, &(Request){.route = {"workspaces", invocation->arguments[0]}},
                        error);
}

static bool set_limits(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = posting(invocation, "limits", body);

    options_copy(limit_options, invocation->options, body);
    if (json_object_object_length(body) == 0)
        return fail(error, ERROR_INVALID, "say what to set: --max-size, --max-files or both");
    return client_tell(invocation->client, &request, error);
}

/* A whole key is cut to its id here, so that the secret part is never sent. */
static char *key_id(const char *key)
{
    return g_str_has_prefix(key, KEY_PREFIX) ? g_strndup(key + strlen(KEY_PREFIX), KEY_ID_LENGTH)
                                             : g_strdup(key);
}

static bool list_grants(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"KEY", "key", cell_text},
        {"ACCESS", "access", cell_text},
        {"PATTERN", "pattern", cell_text},
        {0},
    };
    Request request = {.route = {"workspaces", invocation->arguments[0]}};
    auto_json json_object *workspace = client_ask(invocation->client, &request, error);
    json_object *grants = message_member(workspace, "grants", json_type_array);

    if (workspace && command_flag(invocation, "json"))
        display_json(grants);
    else if (workspace)
        table_print(columns, grants);
    return workspace != NULL;
}

static bool grant(Invocation *invocation, GError **error)
{
    char **words = invocation->arguments;

    if (!words[1])
        return list_grants(invocation, error);
    if (!words[2])
        return fail(error, ERROR_INVALID, "say what the key may do: read, write or none");

    g_autofree char *key = key_id(words[1]), *access = g_ascii_strdown(words[2], -1);
    char **pattern = words + 3;
    do {
        auto_json json_object *body = json_object_new_object();
        Request request = posting(invocation, "grants", body);

        message_set_string(body, "key", key);
        message_set_string(body, "access", access);
        message_set_string(body, "pattern", *pattern);
        if (!client_tell(invocation->client, &request, error))
            return false;
    } while (*pattern && *++pattern);
    return true;
}

static bool revoke_grant(Invocation *invocation, GError **error)
{
    g_autofree char *key = key_id(invocation->arguments[1]);
    Request request = {
        .method = "DELETE",
        .route = {"workspaces", invocation->arguments[0], "grants"},
        .query = {{"key", key}, {"pattern", invocation->arguments[2]}},
    };

    return client_tell(invocation->client, &request, error);
}

static bool prune(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = posting(invocation, "prune", body);

    request.activity = "pruning";
    options_copy(prune_options, invocation->options, body);
    if (json_object_object_length(body) == 0)
        return fail(error, ERROR_INVALID, "say which versions stay: --keep, --older-than or both");

    auto_json json_object *pruned = client_ask(invocation->client, &request, error);
    g_autofree char *size = quantity_format_size(message_int(pruned, "bytes", 0));
    if (pruned)
        display_line("versions removed: %" PRId64 ", branches removed: %" PRId64 ", freed: %s",
                     message_int(pruned, "versions", 0), message_int(pruned, "branches", 0), size);
    return pruned != NULL;
}

/* Runs a sandbox action that makes a version of each of its workspaces. */
static bool make_versions(Invocation *invocation, const char *action, const char *activity,
                          GError **error)
{
    Request request = {.method = "POST",
                       .route = {"sandboxes", invocation->arguments[0], action},
                       .activity = activity};
    auto_json json_object *saved = client_ask(invocation->client, &request, error);
    json_object *versions = message_member(saved, "versions", json_type_object);

    if (versions) {
        json_object_object_foreach (versions, name, version)
            display_line("%s %s", name, json_object_get_string(version));
    }
    return saved && notices_show(saved, true, error);
}

static bool save(Invocation *invocation, GError **error)
{
    return make_versions(invocation, "save", "saving", error);
}

static bool keep(Invocation *invocation, GError **error)
{
    return make_versions(invocation, "keep", "keeping", error);
}

static bool remove_each(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "workspaces", error);
}

const Command workspace_commands[] = {
    {
        .name = "workspace create",
        .usage = "[OPTIONS] NAME",
        .summary = "make a folder that outlives sandboxes, and print its id",
        .details = "`hutch run --workspace NAME` and `hutch create` put it at /workspace.",
        .options = {limit_options, owner_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = create,
    },
    {
        .name = "workspace inspect",
        .usage = "NAME",
        .summary = "print all that is known of a workspace, as JSON",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = inspect,
    },
    {
        .name = "workspace save",
        .usage = "ID",
        .summary = "make a version of what a sandbox has changed so far",
        .details = "Prints the name and the newest version of each of its workspaces.",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = save,
    },
    {
        .name = "workspace keep",
        .usage = "ID",
        .summary = "make a fork's branches the newest versions of its workspaces",
        .details = "The fork may be running, paused or removed. What others have saved meanwhile\n"
                   "is merged with its changes. Prints each workspace's name and newest version.",
        .min_arguments = 1,
        .max_arguments = 1,
        .run = keep,
    },
    {
        .name = "workspace set",
        .usage = "[OPTIONS] NAME",
        .summary = "change a workspace's quotas",
        .options = {limit_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = set_limits,
    },
    {
        .name = "workspace grant",
        .usage = "NAME KEY read|write|none [PATTERN...]\nNAME",
        .summary = "say what a key may do in a workspace, or list its grants",
        .details = "KEY is an API key or its id. A PATTERN is as in .gitignore (default: all).\n"
                   "The last grant that matches a path decides. Where none does, a key of the\n"
                   "workspace's tenant may write: to allow less, first grant `none` or `read`\n"
                   "with no PATTERN.",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = grant,
    },
    {
        .name = "workspace revoke",
        .usage = "NAME KEY [PATTERN]",
        .summary = "revoke a key's grant for PATTERN, or all its grants",
        .min_arguments = 2,
        .max_arguments = 3,
        .run = revoke_grant,
    },
    {
        .name = "workspace prune",
        .usage = "[--keep N] [--older-than DUR] NAME",
        .summary = "remove old versions and branches, and free their space",
        .details =
            "A version stays if either option keeps it. The newest always stays.\n"
            "A branch stays while a sandbox or a snapshot needs it, or --older-than keeps it.",
        .options = {prune_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = prune,
    },
    {
        .name = "workspace rm",
        .usage = "NAME...",
        .summary = "remove workspaces with all their versions",
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_each,
    },
    {0},
};
