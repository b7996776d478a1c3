/* daemon/runtime/vm/qemu/vsock-containment.h explains what keeps guests apart on vsock. */
#include "common/scope.h"
#include "helpers/privileged/worker.h"
#include "proto/link.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

enum {
    FIRST_DIAL_MS = 4,
    LONGEST_DIAL_MS = 512,
    KTHREADD_PID = 2,
};

/* For the hook sk_alloc_security(sk, family, priority): return family != AF_VSOCK. */
static int load_filter(void)
{
    static const struct bpf_insn program[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, .off = sizeof(uint64_t)},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = true},
        {BPF_JMP32 | BPF_JNE | BPF_K, BPF_REG_2, .off = 1, .imm = AF_VSOCK},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = false},
        {.code = BPF_JMP | BPF_EXIT},
    };

    libbpf_set_print(NULL);

    int hook = libbpf_find_vmlinux_btf_id("sk_alloc_security", BPF_LSM_CGROUP);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_LSM_CGROUP,
                .attach_btf_id = hook);

    /* The kernel takes a security program only under a licence that is compatible with its own. */
    return hook < 0 ? hook
                    : bpf_prog_load(BPF_PROG_TYPE_LSM, "hutch_no_vsock", "Dual MIT/GPL", program,
                                    sizeof program / sizeof *program, &options);
}

/* Without flags, the program replaces an earlier one in one step. */
void filter_vsock(Worker *worker)
{
    int cgroup = open(PRIVILEGED_CGROUP, O_RDONLY | O_DIRECTORY);
    int filter = cgroup < 0 ? -1 : load_filter();

    if (filter < 0 || bpf_prog_attach(filter, cgroup, BPF_LSM_CGROUP, 0) < 0)
        refuse(worker, errno, "cannot attach a BPF program to " PRIVILEGED_CGROUP ": %m");
}

/* The agent knows hutchd from the host's other processes by its privileged port. */
static bool bind_privileged(int fd)
{
    unsigned first_try = arc4random_uniform(LINK_LAST_HOST_PORT);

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
    auto_fd int fd = socket(AF_VSOCK, SOCK_STREAM, 0);
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = cid, .svm_port = LINK_VSOCK_PORT};
    struct timeval timeout = {.tv_usec = timeout_ms * 1000};

    if (fd < 0 || !bind_privileged(fd) ||
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &timeout, sizeof timeout) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return steal_fd(&fd);
}

/* hutchd gets the socket only once it is connected, when it can no longer be aimed at another
 * guest. Until a restored guest has learnt its new address, its answers are dropped. That may take
 * it a moment, and vsock does not ask twice. */
void dial_guest(Worker *worker)
{
    lock_record(worker);
    open_process(worker);
    close(worker->record_fd);
    for (int timeout_ms = FIRST_DIAL_MS;; timeout_ms *= 2) {
        int fd = dial(worker->record.uid, timeout_ms);

        if (fd >= 0)
            reply(worker, 0, &fd, 1);
        if (errno != ETIMEDOUT || timeout_ms >= LONGEST_DIAL_MS)
            refuse(worker, errno, "%m");
    }
}

/* The first task in the directory PATH, from the id FIRST on, with that NAME. It must be a child of
 * PARENT, unless that is 0. */
static pid_t find_task(const char *path, pid_t first, const char *name, pid_t parent)
{
    DIR *tasks = opendir(path);
    ProcessStatus status;

    for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
        pid_t id = strtol(entry->d_name, NULL, 10);

        if (id >= first && process_read_status(dirfd(tasks), entry->d_name, &status) &&
            strcmp(status.name, name) == 0 && (!parent || status.parent == parent))
            return id;
    }
    return 0;
}

void confine_vhost_worker(Worker *worker)
{
    char name[32], threads[PATH_MAX];

    lock_record(worker);
    open_process(worker);

    pid_t qemu = worker->record.pid;
    snprintf(name, sizeof name, "vhost-%d", qemu);
    snprintf(threads, sizeof threads, "/proc/%d/task", qemu);
    if (find_task(threads, 1, name, 0))
        reply(worker, qemu, NULL, 0);

    /* It started after QEMU, so its pid is higher unless the numbers have wrapped. */
    pid_t thread =
        find_task("/proc", qemu, name, KTHREADD_PID) ?: find_task("/proc", 1, name, KTHREADD_PID);
    if (thread && worker->record.has_cgroup)
        join_cgroup(worker, thread);
    reply(worker, thread, NULL, 0);
}
