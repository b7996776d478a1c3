#include "daemon/service/mount/branches.h"

#include "daemon/service/mount/list.h"
#include "daemon/service/workspace/branches.h"

static bool check_one_id(const GPtrArray *branches, const char *reference, GError **error)
{
    for (guint i = 1; i < branches->len; i++)
        if (!g_str_equal(workspace_branch_id(branches->pdata[i]),
                         workspace_branch_id(branches->pdata[0])))
            return fail(error, ERROR_INVALID,
                        "'%s' is ambiguous: more than one branch's id starts so", reference);
    return true;
}

Workspace *sandboxes_find_branch(Sandboxes *sandboxes, Workspace *workspace, const Author *caller,
                                 const char *reference, GError **error)
{
    if (g_str_equal(reference, MAIN_BRANCH))
        return workspace_get_branch(workspace, NULL);

    g_autoptr(GPtrArray) found = workspace_list_branches(workspace, caller, reference);
    g_autoptr(Sandbox) sandbox = sandboxes_find(sandboxes, caller->tenant, reference, NULL);
    g_autoptr(SandboxRow) row = sandbox ? sandbox_copy_row(sandbox) : NULL;
    auto_json json_object *list = row ? mounts_parse(row->mounts) : NULL;
    json_object *mount = mount_for(list, workspace_id(workspace));

    if (mount)
        return mount_open(sandboxes_workspaces(sandboxes), mount, error);
    if (found->len == 0)
        fail(error, ERROR_NOT_FOUND,
             "'%s' has no branch '%.80s': `hutch workspace branches` lists them",
             workspace_name(workspace), reference);
    return found->len > 0 && check_one_id(found, reference, error) ? workspace_ref(found->pdata[0])
                                                                   : NULL;
}

GPtrArray *sandbox_list_branches(Sandbox *sandbox, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    auto_json json_object *list = mounts_parse(row->mounts);

    for (size_t i = 0; mount_at(list, i); i++) {
        Workspace *branch = mount_open(sandboxes_workspaces(sandbox_facts(sandbox)->owner),
                                       mount_at(list, i), error);

        if (!branch)
            return NULL;
        g_ptr_array_add(found, branch);
    }
    if (!list)
        fail(error, ERROR_CONFLICT, "the sandbox has no workspace");
    return list ? g_steal_pointer(&found) : NULL;
}

GPtrArray *sandboxes_recall_branches(Sandboxes *sandboxes, const Author *caller, const char *prefix,
                                     GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    g_autoptr(GPtrArray) workspaces = workspaces_list(sandboxes_workspaces(sandboxes), caller);

    for (guint i = 0; *prefix && i < workspaces->len; i++)
        g_ptr_array_extend_and_steal(found,
                                     workspace_list_branches(workspaces->pdata[i], caller, prefix));
    if (found->len == 0)
        fail(error, ERROR_SANDBOX_NOT_FOUND, "there is no sandbox '%.80s'", prefix);
    return found->len > 0 && check_one_id(found, prefix, error) ? g_steal_pointer(&found) : NULL;
}
