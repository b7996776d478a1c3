#include "daemon/runtime/isolate/config-file.h"

#include "common/files.h"
#include "common/ids.h"
#include "common/scope.h"

#include <poll.h>
#include <sys/stat.h>

#define TEXT_NAME "config.capnp"

enum {
    MEMORY_MB = 128
};

static bool run_compiler(Privileged *privileged, const char *id, int output, Deadline deadline,
                         GError **error)
{
    static const char *const arguments[] = {"compile", "--config-only", TEXT_NAME, NULL};
    JailSpawn spawn = {arguments, &output, &(int){STDOUT_FILENO}, 1, MEMORY_MB};
    JailedProcess process = jail_start_workerd(privileged, id, &spawn, error);
    struct pollfd exit = {.fd = process.pidfd, .events = POLLIN};
    struct stat status;

    if (process.pidfd < 0)
        return false;

    bool has_exited = TEMP_FAILURE_RETRY(poll(&exit, 1, deadline_remaining(deadline))) > 0;
    jailed_process_clear(&process);
    return jail_remove(privileged, id, error) &&
           ((has_exited && fstat(output, &status) == 0 && status.st_size > 0) ||
            fail(error, ERROR_FAILED,
                 "workerd did not start: it cannot compile its configuration"));
}

bool config_file_compile(Privileged *privileged, GBytes *text, const char *path, Deadline deadline,
                         GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *directory = files_path(jail_isolates_dir(privileged), "%s", id);
    g_autofree char *source = files_path(directory, TEXT_NAME);
    auto_fd int output = files_create(path, error);
    bool ok = output >= 0 && files_make_directory(directory, 0755, error) &&
              files_write(source, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error) &&
              run_compiler(privileged, id, output, deadline, error);

    files_remove(directory);
    return ok;
}
