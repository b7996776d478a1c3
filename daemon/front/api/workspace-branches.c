/* Routes for the branches that forks have. */
#include "daemon/front/api/routes.h"
#include "daemon/service/mount/branches.h"
#include "daemon/service/workspace/branches.h"

static json_object *describe(Context *context, void *branch)
{
    return workspace_describe_branch(branch, &context->author);
}

bool get_branches(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) branches =
        workspace_list_branches(context->workspace, &context->author, "");

    return context_reply_list(context, 200, branches, describe);
}

static bool is_running(Sandbox *sandbox)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return sandbox_row_is(row, STATE_RUNNING);
}

/* Adds the save's notices to REPLY. A sandbox that pauses or ends meanwhile saves by itself. */
static bool save_first(Context *context, json_object *reply, GError **error)
{
    g_autoptr(GError) cause = NULL;
    auto_json json_object *saved =
        is_running(context->sandbox) && context_begin_session(context, &cause)
            ? mounts_save(context->session, &cause)
            : NULL;
    json_object *notices = message_member(saved, "notices", json_type_array);

    if (notices)
        json_object_object_add(reply, "notices", json_object_get(notices));
    if (cause && is_running(context->sandbox)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    return saved || sandbox_save_if_paused(context->sandbox, &context->actor, error);
}

static bool keep_each(Context *context, const GPtrArray *branches, json_object *reply,
                      GError **error)
{
    json_object *versions = message_add_object(reply, "versions");
    json_object *notices =
        message_member(reply, "notices", json_type_array) ?: message_add_array(reply, "notices");

    for (guint i = 0; i < branches->len; i++) {
        Workspace *branch = branches->pdata[i];
        Author author = context->author;

        author.sandbox = workspace_branch_id(branch);

        int64_t version = workspace_keep(branch, &author, notices, error);
        if (version < 0)
            return fail_within(error, "cannot keep the branch of '%s'", workspace_name(branch));
        message_set_int(versions, workspace_name(branch), version);
    }
    return true;
}

bool post_keep(Context *context, GError **error)
{
    auto_json json_object *reply = json_object_new_object();
    g_autoptr(GPtrArray) branches =
        context->sandbox ? sandbox_list_branches(context->sandbox, error)
                         : sandboxes_recall_branches(context->api->sandboxes, &context->author,
                                                     context->segments[0], error);

    return branches && (!context->sandbox || save_first(context, reply, error)) &&
           keep_each(context, branches, reply, error) &&
           context_reply(context, 200, g_steal_pointer(&reply));
}
