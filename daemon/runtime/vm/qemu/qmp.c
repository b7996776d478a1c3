/* The QMP commands that hutch uses. */
#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/host-paths.h"
#include "daemon/runtime/vm/qemu/machine-private.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    MAX_DEVICE_STATE = 16 * 1024 * 1024
};

/* Takes ARGUMENTS, which may be NULL. RESULT, if not NULL, gets what the command returned. */
static bool execute(Machine *machine, const char *name, json_object *arguments, int fd,
                    json_object **result, GError **error)
{
    HIDE_HOST_PATHS(machine->hypervisor, error);
    auto_json json_object *command = json_object_new_object();

    message_set_string(command, "execute", name);
    if (arguments)
        json_object_object_add(command, "arguments", arguments);

    auto_json json_object *reply =
        machine->launcher->qmp(machine->launcher, machine->id, command, fd, error);
    if (!reply)
        return false;

    json_object *returned = json_object_object_get(reply, "return");
    if (!returned)
        return fail(error, ERROR_FAILED, "QEMU refused '%s': %s", name,
                    message_string(json_object_object_get(reply, "error"), "desc", "no reason"));
    if (result)
        *result = json_object_get(returned);
    return true;
}

bool machine_start_cpus(Machine *machine, GError **error)
{
    return execute(machine, "cont", NULL, -1, NULL, error);
}

bool machine_stop_cpus(Machine *machine, GError **error)
{
    return execute(machine, "stop", NULL, -1, NULL, error);
}

/* Hands FD to QEMU, which can then open it under the returned name. */
static char *add_fd(Machine *machine, int fd, int64_t *set, GError **error)
{
    auto_json json_object *added = NULL;

    if (!execute(machine, "add-fd", NULL, fd, &added, error))
        return NULL;
    *set = message_int(added, "fdset-id", -1);
    return g_strdup_printf("/dev/fdset/%d", (int)*set);
}

static void remove_fd(Machine *machine, int64_t set)
{
    json_object *arguments = json_object_new_object();

    message_set_int(arguments, "fdset-id", set);
    execute(machine, "remove-fd", arguments, -1, NULL, NULL);
}

/* Despite its name, the command needs no Xen. It leaves out the guest's memory. */
static bool save_devices_to(Machine *machine, int fd, GError **error)
{
    int64_t set;
    g_autofree char *name = add_fd(machine, fd, &set, error);

    if (!name)
        return false;

    json_object *arguments = json_object_new_object();
    message_set_string(arguments, "filename", name);
    message_set_bool(arguments, "live", false);
    bool saved = execute(machine, "xen-save-devices-state", arguments, -1, NULL, error);
    remove_fd(machine, set);
    return saved;
}

/* By way of memory: QEMU must never hold a snapshot's file open for writing. */
bool qmp_save_devices(Machine *machine, const char *path, GError **error)
{
    auto_fd int buffer = memfd_create("devices", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    g_autofree char *buffer_path = files_path("/proc/self/fd", "%d", buffer);
    auto_fd int write_end = files_open(buffer_path, O_WRONLY, error);

    if (write_end < 0 || !save_devices_to(machine, write_end, error))
        return false;
    if (fcntl(buffer, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
        lseek(buffer, 0, SEEK_END) > MAX_DEVICE_STATE)
        return fail(error, ERROR_FAILED, "QEMU saved a device state of implausible size");
    return files_copy(buffer_path, path, error);
}

static bool await_loaded(Machine *machine, GError **error)
{
    for (Deadline deadline = deadline_after(QMP_TIMEOUT_MS); deadline_remaining(deadline) > 0;) {
        auto_json json_object *status = NULL;

        if (!execute(machine, "query-status", NULL, -1, &status, error))
            return false;
        if (!g_str_equal(message_string(status, "status", ""), "inmigrate"))
            return true;
        g_usleep(1000);
    }
    return fail(error, ERROR_FAILED, "QEMU did not finish loading the devices' state");
}

bool qmp_load_devices(Machine *machine, const char *path, GError **error)
{
    auto_fd int fd = files_open(path, O_RDONLY, error);
    int64_t set;
    g_autofree char *name = fd < 0 ? NULL : add_fd(machine, fd, &set, error);

    if (!name)
        return false;

    g_autofree char *uri = g_strconcat("file:", name, NULL);
    json_object *arguments = json_object_new_object();
    message_set_string(arguments, "uri", uri);
    if (!execute(machine, "migrate-incoming", arguments, -1, NULL, error) ||
        !await_loaded(machine, error))
        return false;
    remove_fd(machine, set);
    return true;
}
