/* A workspace's files and versions, with no sandbox. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool parse_version(const char *text, gint64 *number)
{
    return g_ascii_string_to_signed(text + (g_ascii_tolower(*text) == 'v'), 10, 0, INT32_MAX,
                                    number, NULL);
}

/* Accepts 3, or v3 as in an export's tags. */
static bool read_version(const char *text, json_object *values, const char *member, GError **error)
{
    gint64 number;

    if (!parse_version(text, &number))
        return fail(error, ERROR_INVALID, "'%s' is not a version: `hutch workspace log` lists them",
                    text);
    message_set_int(values, member, number);
    return true;
}

static const Option branch_options[] = {
    {"branch", 'b', "ID", read_text, "branch", "in that fork's branch of the workspace"},
    {0},
};

static const Option at_options[] = {
    {"at", 0, "VERSION", read_version, "at", "as it was at that version (default: the newest)"},
    {0},
};

static const Option depth_options[] = {
    {"recursive", 'r', NULL, read_flag, "recursive", "with all that lies beneath"},
    {0},
};

static const Option log_options[] = {
    {"path", 0, "PATH", read_text, "path",
     "only versions that changed PATH, or what is beneath it"},
    {"sandbox", 0, "ID", read_text, "sandbox", "only those from that sandbox"},
    {"limit", 'n', "N", read_count, "limit", "at most N versions (default 100)"},
    {"before", 0, "VERSION", read_version, "before", "only those before that one"},
    {0},
};

static const Option diff_options[] = {
    {"path", 0, "PATH", read_text, "path", "only PATH, and what is beneath it"},
    {"names", 0, NULL, read_flag, "names", "list the changed paths alone"},
    {0},
};

static const Option import_options[] = {
    {"delete", 0, NULL, read_flag, "delete", "also remove what SOURCE does not have"},
    {"checkout", 0, NULL, read_flag, "checkout", "SOURCE is a git checkout of an export"},
    {0},
};

static const Option export_options[] = {
    {"files", 0, NULL, read_flag, "files", "one version's plain files, in place of a repository"},
    {0},
};

/* Returns an option's value as text, for a query. */
static const char *option(const Invocation *invocation, const char *member)
{
    return json_object_get_string(json_object_object_get(invocation->options, member));
}

static char *cell_mode(json_object *row, const char *member)
{
    return g_strdup_printf("%03o", (unsigned)message_int(row, member, 0));
}

static bool list_files(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"TYPE", "type", cell_text},  {"MODE", "mode", cell_mode},
        {"SIZE", "size", cell_bytes}, {"AGE", "modified_at", cell_time_since},
        {"PATH", "path", cell_text},  {0},
    };
    Request request = {
        .route = {"workspaces", invocation->arguments[0], "directory"},
        .query = {{"branch", option(invocation, "branch")},
                  {"path", invocation->arguments[1]},
                  {"version", option(invocation, "at")},
                  {"depth", command_flag(invocation, "recursive") ? "1000" : NULL}},
    };

    return command_list(invocation, &request, columns, error);
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},
        {"TENANT", "tenant", cell_text},
        {"VERSION", "version", cell_text},
        {"FILES", "files", cell_text},
        {"SIZE", "bytes", cell_bytes},
        {"STORED", "stored_bytes", cell_bytes},
        {"CHANGED", "changed_at", cell_time_since},
        {0},
    };

    if (invocation->arguments[0])
        return list_files(invocation, error);
    return command_list(invocation, &(Request){.route = {"workspaces"}}, columns, error);
}

static bool list_branches(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"BRANCH", "id", cell_short_id},
        {"PARENT", "parent", cell_short_id},
        {"FROM", "start_version", cell_text},
        {"VERSION", "version", cell_text},
        {"KEPT", "kept_version", cell_text},
        {"FILES", "files", cell_text},
        {"SIZE", "bytes", cell_bytes},
        {"CHANGED", "changed_at", cell_time_since},
        {0},
    };
    Request request = {.route = {"workspaces", invocation->arguments[0], "branches"}};

    return command_list(invocation, &request, columns, error);
}

static char *cell_changes(json_object *row, const char *member)
{
    g_autofree char *count = cell_text(row, member);

    return g_strconcat(
        count, list_length(json_object_object_get(row, "conflicts")) ? ", conflict" : "", NULL);
}

/* If a version has several possible authors, the cell names each. */
static char *cell_any_author(json_object *row, const char *member)
{
    json_object *candidates = message_member(row, "candidates", json_type_array);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();

    for (size_t i = 0; i < MAX(list_length(candidates), 1); i++) {
        json_object *author = candidates ? json_object_array_get_idx(candidates, i) : row;
        const char *text = message_string(author, member, NULL);

        if (text && !g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
            g_ptr_array_add(texts, (char *)text);
    }
    g_ptr_array_add(texts, NULL);
    return texts->pdata[0] ? g_strjoinv(" or ", (char **)texts->pdata) : NULL;
}

static char *cell_work(json_object *row, const char *member)
{
    const char *cause = message_string(row, "cause", "");
    g_autofree char *command = cell_any_author(row, member);

    if (!command || g_str_equal(cause, "command") || g_str_equal(cause, "files"))
        return g_strdup(command ?: cause);
    return g_strdup_printf("%s: %s", cause, command);
}

static bool show_log(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"VERSION", "version", cell_text},
        {"AGE", "time", cell_time_since},
        {"KEY", "key", cell_any_author},
        {"SANDBOX", "sandbox", cell_short_id},
        {"TASK", "task", cell_any_author},
        {"STEP", "step", cell_any_author},
        {"CHANGES", "changed", cell_changes},
        {"BY", "command", cell_work},
        {0},
    };
    Request request = {
        .route = {"workspaces", invocation->arguments[0], "versions"},
        .query = {{"branch", option(invocation, "branch")},
                  {"path", invocation->arguments[1] ?: option(invocation, "path")},
                  {"task", option(invocation, "task")},
                  {"step", option(invocation, "step")},
                  {"sandbox", option(invocation, "sandbox")},
                  {"limit", option(invocation, "limit")},
                  {"before", option(invocation, "before")}},
    };

    return command_list(invocation, &request, columns, error);
}

/* A sandbox wrote these lines, so they must not act on a terminal. */
static bool show_escaped(Call *call, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const void *data;
    ssize_t length;

    while ((length = call_receive(call, &data, error)) > 0) {
        for (const char *at = data; at < (const char *)data + length; at++) {
            if (*at == '\n') {
                display_line("%s", line->str);
                g_string_truncate(line, 0);
            } else {
                g_string_append_len(line, *at == '\t' ? "    " : at, *at == '\t' ? 4 : 1);
            }
        }
    }
    return length == 0;
}

/* Each side is a version or a branch. A version belongs to --branch, or to main without that
 * option. */
static void read_sides(json_object *options, const char *from, const char *to)
{
    g_autofree char *numbered = g_strdup(message_string(options, "branch", "main"));
    gint64 number;

    if (from && parse_version(from, &number)) {
        message_set_int(options, "from", number);
        from = numbered;
    }
    message_set_string(options, "from_branch", from);
    if (parse_version(to, &number))
        message_set_int(options, "to", number);
    else
        message_set_string(options, "branch", to);
}

static bool diff(Invocation *invocation, GError **error)
{
    static const Column columns[] = {{"CHANGE", "change", cell_text},
                                     {"TYPE", "type", cell_text},
                                     {"PATH", "path", cell_text},
                                     {0}};
    char **words = invocation->arguments;
    bool lists = command_flag(invocation, "names") || command_flag(invocation, "json");

    if (words[1])
        read_sides(invocation->options, words[2] ? words[1] : NULL, words[2] ?: words[1]);

    Request request = {
        .route = {"workspaces", words[0], lists ? "changes" : "diff"},
        .query = {{"branch", option(invocation, "branch")},
                  {"path", option(invocation, "path")},
                  {"from", option(invocation, "from")},
                  {"from_branch", option(invocation, "from_branch")},
                  {"to", option(invocation, "to")}},
    };
    if (lists)
        return command_list(invocation, &request, columns, error);

    g_autoptr(Call) call = call_new(invocation->client, &request);
    return isatty(STDOUT_FILENO) ? show_escaped(call, error)
                                 : transfer_download(call, STDOUT_FILENO, "standard output", error);
}

static bool cat(Invocation *invocation, GError **error)
{
    Request request = {
        .route = {"workspaces", invocation->arguments[0], "file"},
        .query = {{"branch", option(invocation, "branch")},
                  {"path", invocation->arguments[1]},
                  {"version", option(invocation, "at")}},
    };
    g_autoptr(Call) call = call_new(invocation->client, &request);

    return transfer_download(call, STDOUT_FILENO, "standard output", error);
}

static bool roll_back(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST",
        .route = {"workspaces", invocation->arguments[0], "rollback"},
        .json = body,
        .activity = "rolling back",
    };

    message_set_string(body, "branch", option(invocation, "branch"));
    message_set_string(body, "path", invocation->arguments[2]);
    return read_version(invocation->arguments[1], body, "version", error) &&
           command_print(invocation, &request, "version", error);
}

static json_object *upload(Call *call, const char *source, GError **error)
{
    if (g_str_equal(source, "-"))
        return transfer_upload(call, STDIN_FILENO, "standard input", error);
    if (g_file_test(source, G_FILE_TEST_IS_DIR))
        return transfer_upload_tree(call, source, ".", error);

    auto_fd int fd = open(source, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot read %s", source);
    return fd < 0 ? NULL : transfer_upload(call, fd, source, error);
}

static bool import(Invocation *invocation, GError **error)
{
    Request request = {
        .method = "PUT",
        .route = {"workspaces", invocation->arguments[0], "tree"},
        .query = {{"branch", option(invocation, "branch")},
                  {"delete", option(invocation, "delete")},
                  {"checkout", option(invocation, "checkout")}},
        .streamed = true,
        .activity = "importing",
    };
    g_autoptr(Call) call = call_new(invocation->client, &request);
    auto_json json_object *answer = upload(call, invocation->arguments[1], error);
    g_autofree char *version = cell_text(answer, "version");

    if (answer)
        display_line("%s", version ?: "");
    return answer != NULL;
}

static bool check_vacant(const char *path, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

    return (directory ? !g_dir_read_name(directory) : !g_file_test(path, G_FILE_TEST_EXISTS)) ||
           fail(error, ERROR_EXISTS, "%s exists and is not an empty directory", path);
}

static bool export(Invocation *invocation, GError **error)
{
    const char *path = invocation->arguments[1], *at = option(invocation, "at");
    Request request = {
        .route = {"workspaces", invocation->arguments[0],
                  at || command_flag(invocation, "files") ? "tree" : "repository"},
        .query = {{"branch", option(invocation, "branch")}, {"version", at}},
        .activity = "exporting",
    };
    g_autoptr(Call) call = call_new(invocation->client, &request);

    if (g_str_equal(path, "-"))
        return isatty(STDOUT_FILENO)
                   ? fail(error, ERROR_INVALID, "standard output is a terminal: name a directory")
                   : transfer_download(call, STDOUT_FILENO, "standard output", error);
    if (!check_vacant(path, error) || !call_await(call, error))
        return false;
    if (g_mkdir_with_parents(path, 0777) < 0)
        return fail_errno(error, "cannot make the directory %s", path);
    return transfer_download_tree(call, path, NULL, error);
}

const Command workspace_file_commands[] = {
    {
        .name = "workspace ls",
        .usage = "\n[OPTIONS] NAME [PATH]",
        .summary = "list workspaces, or the files in one",
        .details =
            "SIZE is that of the newest version. STORED is the space that all versions take.",
        .options = {branch_options, at_options, depth_options, listing_options},
        .max_arguments = 2,
        .run = list,
    },
    {
        .name = "workspace branches",
        .usage = "NAME",
        .summary = "list the branches that forks have of a workspace",
        .details = "FROM is the parent's version at the fork. KEPT is the last of the branch's\n"
                   "versions that `hutch workspace keep` has taken.",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list_branches,
    },
    {
        .name = "workspace log",
        .usage = "[OPTIONS] NAME [PATH]",
        .summary = "list a workspace's versions, newest first",
        .details = "With --task or --step, only the versions that have those labels.",
        .options = {branch_options, log_options, listing_options},
        .min_arguments = 1,
        .max_arguments = 2,
        .run = show_log,
    },
    {
        .name = "workspace diff",
        .usage = "[OPTIONS] NAME [VERSION|BRANCH]\n[OPTIONS] NAME FROM TO",
        .summary = "show what a version or a branch changed, or how two differ",
        .details = "VERSION is the newest unless it is given. Version 0 is empty.\n"
                   "FROM and TO are versions or branches. A branch has its fork's id, and the\n"
                   "workspace itself is `main`.",
        .options = {branch_options, diff_options, listing_options},
        .min_arguments = 1,
        .max_arguments = 3,
        .run = diff,
    },
    {
        .name = "workspace cat",
        .usage = "[OPTIONS] NAME PATH",
        .summary = "print a file of a workspace",
        .options = {branch_options, at_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = cat,
    },
    {
        .name = "workspace rollback",
        .usage = "[--branch ID] NAME VERSION [PATH]",
        .summary = "bring back an earlier version, or one path of it",
        .details = "That makes a new version, whose number is printed. No version is lost.",
        .options = {branch_options},
        .min_arguments = 2,
        .max_arguments = 3,
        .run = roll_back,
    },
    {
        .name = "workspace import",
        .usage = "[OPTIONS] NAME SOURCE",
        .summary = "copy a directory into a workspace, and print the version",
        .details = "SOURCE may also be a tar archive, or - for one on standard input.",
        .options = {branch_options, import_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = import,
    },
    {
        .name = "workspace export",
        .usage = "[OPTIONS] NAME DIR",
        .summary = "write a workspace out as a git repository, or as files",
        .details =
            "The repository is bare, with a commit and a tag for each version: `git clone DIR`\n"
            "checks it out. --at implies --files. DIR may be - for a tar archive.",
        .options = {branch_options, export_options, at_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = export,
    },
    {0},
};
