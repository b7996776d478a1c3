#include "daemon/runtime/vm/qemu/vsock.h"

#include "common/files.h"
#include "common/scope.h"
#include "proto/link.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

enum {
    FIRST_DIAL_MS = 4,
    LONGEST_DIAL_MS = 512,
    KTHREADD_PID = 2,
};

bool vsock_check(GError **error)
{
    if (geteuid() != 0)
        return fail(error, ERROR_FAILED, "only root can prove itself to a guest over vsock");

    auto_fd int device = files_open(VSOCK_DEVICE, O_RDWR, error);
    return device >= 0;
}

/* The agent knows hutchd from the host's other processes by its privileged port. */
static bool bind_privileged(int fd, unsigned first_try)
{
    for (unsigned i = 0; i < LINK_LAST_HOST_PORT; i++) {
        struct sockaddr_vm address = {.svm_family = AF_VSOCK,
                                      .svm_cid = VMADDR_CID_ANY,
                                      .svm_port = 1 + (first_try + i) % LINK_LAST_HOST_PORT};

        if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return true;
        if (errno != EADDRINUSE)
            break;
    }
    return false;
}

static int dial(unsigned cid, int timeout_ms)
{
    auto_fd int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = cid, .svm_port = LINK_VSOCK_PORT};
    struct timeval timeout = {.tv_usec = timeout_ms * 1000};

    if (fd < 0 || !bind_privileged(fd, g_random_int_range(0, LINK_LAST_HOST_PORT)) ||
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &timeout, sizeof timeout) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return steal_fd(&fd);
}

/* Until a restored guest has learnt its new address, its answers are dropped. That may take it a
 * moment, and vsock does not ask twice. */
int vsock_connect(unsigned cid)
{
    for (int timeout_ms = FIRST_DIAL_MS;; timeout_ms *= 2) {
        int fd = dial(cid, timeout_ms);

        if (fd >= 0 || errno != ETIMEDOUT || timeout_ms >= LONGEST_DIAL_MS)
            return fd;
    }
}

/* The parent of the task ID in DIRECTORY, if the task has that NAME, or else 0. */
static pid_t parent_if_named(const char *directory, const char *id, const char *name)
{
    g_autofree char *path = files_path(directory, "%s/stat", id);
    g_autofree char *start = g_strdup_printf("%s (%s)", id, name);
    g_autofree char *line = NULL;

    /* A name may itself hold a parenthesis. After the last come the state and the parent. */
    if (!g_file_get_contents(path, &line, NULL, NULL) || !g_str_has_prefix(line, start) ||
        strchr(line + strlen(start), ')'))
        return 0;
    return g_ascii_strtoll(line + strlen(start) + strlen(" S "), NULL, 10);
}

static bool has_thread(pid_t pid, const char *name)
{
    g_autofree char *directory = files_path("/proc", "%d/task", pid);
    g_auto(GStrv) ids = files_list(directory);

    for (char **id = ids; *id; id++)
        if (parent_if_named(directory, *id, name))
            return true;
    return false;
}

static pid_t find_kernel_thread(const char *name, pid_t first, pid_t last)
{
    g_auto(GStrv) ids = files_list("/proc");

    for (char **id = ids; *id; id++) {
        pid_t pid = g_ascii_strtoll(*id, NULL, 10);

        if (pid >= first && pid <= last && parent_if_named("/proc", *id, name) == KTHREADD_PID)
            return pid;
    }
    return 0;
}

/* It started after QEMU, so its pid is higher unless the numbers have wrapped. */
pid_t vsock_find_worker(pid_t qemu)
{
    g_autofree char *name = g_strdup_printf("vhost-%d", qemu);

    if (has_thread(qemu, name))
        return qemu;
    return find_kernel_thread(name, qemu, INT_MAX) ?: find_kernel_thread(name, 1, qemu);
}
