/* Formats differences as a unified diff. libgit2 computes the hunks. The headers are written here,
 * because its diff of two buffers has no file modes. */
#include "daemon/service/workspace/private.h"

#include <string.h>

enum {
    LARGEST_COMPARED = 2 * 1024 * 1024
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_patch, git_patch_free)

static bool is_leaf(const Node *node)
{
    return node->kind == NODE_FILE || node->kind == NODE_SYMLINK;
}

/* Quotes a path in C style, where git would. */
static char *spell(const char *side, const char *path)
{
    g_autofree char *escaped = g_strescape(path, NULL);

    return g_strdup_printf(g_str_equal(escaped, path) ? "%s%s" : "\"%s%s\"", side, escaped);
}

static void add_modes(GString *text, const Node *before, const Node *after)
{
    if (!is_leaf(before))
        g_string_append_printf(text, "new file mode %o\n", node_git_mode(after));
    else if (!is_leaf(after))
        g_string_append_printf(text, "deleted file mode %o\n", node_git_mode(before));
    else if (node_git_mode(before) != node_git_mode(after))
        g_string_append_printf(text, "old mode %o\nnew mode %o\n", node_git_mode(before),
                               node_git_mode(after));
}

static GString *load_side(View *view, const Node *node, GError **error)
{
    return is_leaf(node) ? objects_load_blob(view->objects, &node->id, error) : g_string_new(NULL);
}

/* Appends nothing for a binary file. */
static bool add_hunks(View *view, GString *text, const Node *before, const Node *after,
                      GError **error)
{
    g_autoptr(GString) old = load_side(view, before, error);
    g_autoptr(GString) new = old ? load_side(view, after, error) : NULL;
    g_autoptr(git_patch) patch = NULL;
    git_buf whole = {0};

    if (!new)
        return false;
    if (objects_note(view->objects, git_patch_from_buffers(&patch, old->str, old->len, "a",
                                                           new->str, new->len, "a", NULL)) &&
        objects_note(view->objects, git_patch_to_buf(&whole, patch))) {
        const char *hunks = whole.size ? strstr(whole.ptr, "\n@@ ") : NULL;

        if (hunks)
            g_string_append_len(text, hunks + 1, whole.ptr + whole.size - hunks - 1);
    }
    git_buf_dispose(&whole);
    return objects_check(view->objects, error);
}

static bool add_leaf(View *view, GString *text, const char *path, const Node *before,
                     const Node *after, GError **error)
{
    g_autofree char *a = spell("a/", path), *b = spell("b/", path);
    const char *old = is_leaf(before) ? a : "/dev/null", *new = is_leaf(after) ? b : "/dev/null";
    g_autoptr(GString) hunks = g_string_new(NULL);
    bool differs = before->size + after->size > 0 && !git_oid_equal(&before->id, &after->id);

    if (differs && MAX(before->size, after->size) <= LARGEST_COMPARED &&
        !add_hunks(view, hunks, before, after, error))
        return false;
    g_string_append_printf(text, "diff --git %s %s\n", a, b);
    add_modes(text, before, after);
    if (hunks->len > 0)
        g_string_append_printf(text, "--- %s\n+++ %s\n", old, new);
    else if (differs)
        g_string_append_printf(text, "Binary files %s and %s differ\n", old, new);
    g_string_append_len(text, hunks->str, hunks->len);
    return true;
}

/* A change that git cannot express becomes a comment line, which `git apply` ignores. */
static bool add_difference(View *view, GString *text, const Difference *difference, GError **error)
{
    const Node *before = &difference->before, *after = &difference->after, none = {0};
    const char *path = difference->name;
    bool is_same_kind = before->kind == after->kind;

    if (before->kind == NODE_FOLDER || after->kind == NODE_FOLDER ||
        (is_same_kind && node_git_mode(before) == node_git_mode(after) &&
         git_oid_equal(&before->id, &after->id))) {
        g_autofree char *spelled = spell("", path);

        g_string_append_printf(text, "# %s: %s\n",
                               is_same_kind                  ? "mode or owner changed"
                               : before->kind == NODE_FOLDER ? "directory deleted"
                                                             : "directory added",
                               spelled);
        if (is_same_kind)
            return true;
    }
    if (is_same_kind)
        return add_leaf(view, text, path, before, after, error);
    return (!is_leaf(before) || add_leaf(view, text, path, before, &none, error)) &&
           (!is_leaf(after) || add_leaf(view, text, path, &none, after, error));
}

bool view_write_patch(View *view, const GPtrArray *differences, ByteSink sink, void *context,
                      GError **error)
{
    for (guint i = 0; i < differences->len; i++) {
        g_autoptr(GString) text = g_string_new(NULL);

        if (!add_difference(view, text, differences->pdata[i], error) ||
            !sink(text->str, text->len, context, error))
            return false;
    }
    return true;
}
