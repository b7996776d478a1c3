/* Snapshots, and the files that carry them to another host. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/signals.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/scope.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

static const Option naming_options[] = {
    {"name", 0, "NAME", read_text, "name", "a name to use in place of the snapshot's id"},
    {0},
};

static bool take(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST",
        .route = {"sandboxes", invocation->arguments[0], "snapshots"},
        .json = body,
        .activity = "taking a snapshot",
    };

    options_copy(naming_options, invocation->options, body);
    return command_print(invocation, &request, "id", error);
}

static char *cell_restores(json_object *row, const char *member)
{
    return g_strdup(message_string(row, member, NULL) ? "cold only" : "yes");
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", "id", cell_text},
        {"NAME", "name", cell_text},
        {"TEMPLATE", "template", cell_text},
        {"SIZE", "size_bytes", cell_bytes},
        {"OWN", "own_bytes", cell_bytes},
        {"AGE", "created_at", cell_time_since},
        {"RESTORES", "incompatible", cell_restores},
        {0},
    };

    return command_list(invocation, &(Request){.route = {"snapshots"}}, columns, error);
}

static bool inspect(Invocation *invocation, GError **error)
{
    return command_show(invocation, &(Request){.route = {"snapshots", invocation->arguments[0]}},
                        error);
}

static bool remove_each(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "snapshots", error);
}

static bool download(Invocation *invocation, int fd, const char *name, int cancel_fd,
                     GError **error)
{
    Request request = {
        .route = {"snapshots", invocation->arguments[0], "export"},
        .activity = "exporting",
        .cancel_fd = cancel_fd,
    };

    if (isatty(fd))
        return fail(error, ERROR_INVALID, "%s is a terminal: name a file, or redirect it", name);

    g_autoptr(Call) call = call_new(invocation->client, &request);
    return transfer_download(call, fd, name, error);
}

/* Returns a descriptor that becomes readable at a signal that would otherwise end the client. */
static int catch_signals(void)
{
    sigset_t signals = signals_terminating();

    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* PATH is either complete or unchanged. Only its owner may read it, because it holds all of a
 * guest's memory. */
static bool export_to_file(Invocation *invocation, const char *path, GError **error)
{
    g_autofree char *partial = g_strconcat(path, ".partial-XXXXXX", NULL);
    auto_fd int signals = catch_signals();
    auto_fd int fd = signals < 0 ? -1 : mkostemp(partial, O_CLOEXEC);

    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    if (download(invocation, fd, path, signals, error)) {
        if (fsync(fd) == 0 && rename(partial, path) == 0)
            return true;
        fail_errno(error, "cannot write %s", path);
    }
    unlink(partial);
    return false;
}

static bool export(Invocation *invocation, GError **error)
{
    const char *path = invocation->arguments[1];
    struct stat status;

    if (g_str_equal(path, "-"))
        return download(invocation, STDOUT_FILENO, "standard output", 0, error);
    if (stat(path, &status) < 0 || S_ISREG(status.st_mode)) {
        auto_free char *resolved = realpath(path, NULL);

        return export_to_file(invocation, resolved ?: path, error);
    }

    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    return download(invocation, fd, path, 0, error);
}

static json_object *upload(Invocation *invocation, int fd, const char *name, GError **error)
{
    Request request = {
        .method = "POST",
        .route = {"snapshots", "import"},
        .query = {{"name", message_string(invocation->options, "name", NULL)}},
        .streamed = true,
        .activity = "importing",
    };
    g_autoptr(Call) call = call_new(invocation->client, &request);

    return transfer_upload(call, fd, name, error);
}

static bool import(Invocation *invocation, GError **error)
{
    bool is_piped = g_str_equal(invocation->arguments[0], "-");
    const char *name = is_piped ? "standard input" : invocation->arguments[0];
    auto_fd int fd = is_piped ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(error, "cannot read %s", name);

    auto_json json_object *snapshot = upload(invocation, fd, name, error);
    if (!snapshot)
        return false;

    const char *incompatible = message_string(snapshot, "incompatible", NULL);
    if (incompatible)
        display_notice("only its disk can be used here, with `hutch create --cold --from`: %s",
                       incompatible);
    display_line("%s", message_string(snapshot, "id", ""));
    return true;
}

const Command snapshot_commands[] = {
    {
        .name = "snapshot",
        .usage = "[--name NAME] ID",
        .summary = "capture a sandbox and print the snapshot's id",
        .details =
            "The sandbox keeps running. `hutch create --from` and `hutch rollback` use a snapshot.",
        .options = {naming_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = take,
    },
    {
        .name = "snapshot ls",
        .summary = "list snapshots",
        .details = "SIZE counts all of a snapshot's files. OWN is what removing it would free.",
        .options = {listing_options},
        .run = list,
    },
    {
        .name = "snapshot inspect",
        .usage = "SNAPSHOT",
        .summary = "print all that is known of a snapshot, as JSON",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = inspect,
    },
    {
        .name = "snapshot rm",
        .usage = "SNAPSHOT...",
        .summary = "remove snapshots; sandboxes made from them keep running",
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_each,
    },
    {
        .name = "snapshot export",
        .usage = "SNAPSHOT FILE",
        .summary = "write a snapshot to one file",
        .details = "FILE may be - for standard output.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = export,
    },
    {
        .name = "snapshot import",
        .usage = "[--name NAME] FILE",
        .summary = "read an exported snapshot and print its id",
        .details =
            "FILE may be - for standard input. Import only files that you trust: QEMU reads\n"
            "the state of its devices from them.",
        .options = {naming_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = import,
    },
    {0},
};
