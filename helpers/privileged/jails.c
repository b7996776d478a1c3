/* A jail's life: its record, its uid, and the one process that belongs to it. */
#include "common/scope.h"
#include "helpers/privileged/worker.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    EXIT_TIMEOUT_MS = 5000
};

static int open_record(const Worker *worker, int flags)
{
    return record_open(worker->args[PRIVILEGED_ARG_RUNTIME_DIR], worker->request.id, flags);
}

/* A record is empty until its jail is complete, and again once that is destroyed. */
static bool try_lock_record(Worker *worker)
{
    int fd = worker->record_fd = open_record(worker, O_RDWR);

    if (fd < 0 && errno == ENOENT)
        return false;
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        refuse(worker, errno, "cannot open the jail's record: %m");
    return pread(fd, &worker->record, sizeof worker->record, 0) == sizeof worker->record;
}

void lock_record(Worker *worker)
{
    if (!try_lock_record(worker))
        refuse(worker, ENOENT, "there is no such jail");
}

static void create_record(Worker *worker)
{
    worker->record_fd = open_record(worker, O_RDWR | O_CREAT | O_EXCL);
    if (worker->record_fd < 0 || flock(worker->record_fd, LOCK_EX) < 0)
        refuse(worker, errno, "cannot make the jail's record: %m");
}

static void write_record(const Worker *worker)
{
    if (pwrite(worker->record_fd, &worker->record, sizeof worker->record, 0) < 0)
        refuse(worker, errno, "cannot write the jail's record: %m");
}

void record_process(Worker *worker, pid_t pid)
{
    ProcessStatus status;

    if (process_open(pid, &status) < 0)
        refuse(worker, ESRCH, "the jail's process has exited");
    worker->record.pid = pid;
    worker->record.started_at = status.started_at;
    write_record(worker);
}

/* It follows no link, since hutchd may have planted one. */
static int open_beneath(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};

    return syscall(SYS_openat2, root, path, &how, sizeof how);
}

static bool is_owned_by(int fd, uid_t uid)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid == uid;
}

int open_jail_directory(const Worker *worker, int top, const char *parent)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", parent, worker->request.id);

    auto_fd int root = open(worker->args[top], O_PATH | O_CLOEXEC);
    int directory = open_beneath(root, path);
    if (directory < 0)
        refuse(worker, errno, "cannot open the jail's directory: %m");
    if (!is_owned_by(directory, worker->user))
        refuse(worker, EPERM, "the jail's directory is not hutchd's");
    return directory;
}

static int open_machine_dir(const Worker *worker)
{
    return open_jail_directory(worker, PRIVILEGED_ARG_STATE_DIR, "machines");
}

int open_process(Worker *worker)
{
    int process = record_open_process(&worker->record, &(ProcessStatus){0});

    if (process < 0)
        refuse(worker, errno, "cannot find the jail's process: %m");
    if (!is_owned_by(process, geteuid() ?: worker->record.uid))
        refuse(worker, ESRCH, "the jail's process is not running");
    return process;
}

/* A worker that starts a program has left the helper's own directory. */
static void claim_path(const Worker *worker, char path[PATH_MAX], uid_t uid)
{
    const char *runtime_dir = worker->args[PRIVILEGED_ARG_RUNTIME_DIR];

    snprintf(path, PATH_MAX, "%.*s" UIDS_DIR "/%u", (int)(basename(runtime_dir) - runtime_dir),
             runtime_dir, uid);
}

static bool claim_uid(const Worker *worker, uid_t uid)
{
    char path[PATH_MAX];

    claim_path(worker, path, uid);
    return symlink(worker->request.id, path) == 0;
}

static void release_uid(const Worker *worker)
{
    char path[PATH_MAX], holder[sizeof worker->request.id] = "";

    claim_path(worker, path, worker->record.uid);
    if (readlink(path, holder, sizeof holder - 1) > 0 && strcmp(holder, worker->request.id) == 0)
        unlink(path);
}

/* A uid is also a vsock address. It is random, so that an address is not handed to the next guest
 * as soon as one ends. A directory service may have users in the range. */
static uid_t claim_any_uid(const Worker *worker)
{
    for (uint32_t number; getrandom(&number, sizeof number, 0) == sizeof number;) {
        uid_t uid = FIRST_JAIL_UID + number % (LAST_JAIL_UID - FIRST_JAIL_UID + 1);

        if (getpwuid(uid))
            continue;
        if (claim_uid(worker, uid))
            return uid;
        if (errno != EEXIST)
            break;
    }
    refuse(worker, errno, "cannot claim a uid for the jail: %m");
}

/* The record is written after each step, so that freeing the jail undoes just what was done. */
void make_jail(Worker *worker, bool with_cgroup)
{
    create_record(worker);
    worker->undoes_jail = true;
    worker->record.uid = claim_any_uid(worker);
    write_record(worker);
    if (with_cgroup) {
        create_cgroup(worker);
        worker->record.has_cgroup = true;
        write_record(worker);
    }
}

void create_jail(Worker *worker)
{
    open_machine_dir(worker);
    make_jail(worker, worker->needs_cgroups || worker->request.cpus > 0);
    reply(worker, worker->record.uid, NULL, 0);
}

/* Whether DIRECTORY is mounted at PATH in the process's root. Only root can have done that. */
static bool has_mounted(int process, const char *path, int directory)
{
    auto_fd int root = openat(process, "root", O_PATH | O_CLOEXEC);
    auto_fd int mounted = open_beneath(root, path);
    struct statx theirs, ours;

    return statx(mounted, "", AT_EMPTY_PATH, STATX_INO, &theirs) == 0 &&
           statx(directory, "", AT_EMPTY_PATH, STATX_INO, &ours) == 0 &&
           (theirs.stx_attributes & STATX_ATTR_MOUNT_ROOT) && theirs.stx_ino == ours.stx_ino &&
           theirs.stx_dev_major == ours.stx_dev_major && theirs.stx_dev_minor == ours.stx_dev_minor;
}

/* Whether the file NAME of the process has the machine's id in its first page. */
static bool names_machine(const Worker *worker, int process, const char *name)
{
    auto_fd int fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    char words[4096];
    ssize_t length = read(fd, words, sizeof words);

    return length > 0 && memmem(words, length, worker->request.id, PRIVILEGED_ID_LENGTH);
}

/*
 * A hutchd that has the helper's own rights gains nothing by lying, so the QEMU's name is proof
 * enough. Otherwise the process must be in a jail that root has made around this very directory.
 * An earlier release's direct launcher mounted that at /machine, and its libvirt launcher in the
 * runtime directory.
 */
static bool is_machines_qemu(const Worker *worker, int process, uid_t uid)
{
    int directory = open_machine_dir(worker);
    char view[PATH_MAX];

    snprintf(view, sizeof view, "%s/machine", worker->args[PRIVILEGED_ARG_RUNTIME_DIR]);
    if (geteuid() == 0 && (uid < FIRST_JAIL_UID || uid > LAST_ADOPTED_UID || uid == worker->user))
        return false;
    return (worker->user == geteuid() && names_machine(worker, process, "cmdline")) ||
           has_mounted(process, "/machine", directory) || has_mounted(process, view, directory);
}

static void adopt_qemu(Worker *worker)
{
    ProcessStatus status;
    int process = process_open(worker->request.pid, &status);
    struct stat owner;

    if (process < 0 || fstat(process, &owner) < 0)
        refuse(worker, errno, "cannot find the jail's process: %m");
    if (!is_machines_qemu(worker, process, owner.st_uid))
        refuse(worker, ESRCH, "the process is not the machine's QEMU");
    if (!worker->record.uid) {
        close_fd_at(&worker->record_fd);
        create_record(worker);
        worker->record.uid = owner.st_uid;
        worker->record.has_cgroup = names_machine(worker, process, "cgroup");
        claim_uid(worker, owner.st_uid);
    }
    worker->record.pid = worker->request.pid;
    worker->record.started_at = status.started_at;
    write_record(worker);
}

void reply_with_process(Worker *worker)
{
    /* The pidfd is the jail's process's if that is still there afterwards. */
    int pidfd = pidfd_open(worker->record.pid, 0);
    int statm = pidfd < 0 ? -1 : openat(open_process(worker), "statm", O_RDONLY);
    if (statm < 0)
        refuse(worker, errno, "cannot find the jail's process: %m");
    reply(worker, worker->record.pid, (int[]){pidfd, statm}, 2);
}

void find_process(Worker *worker)
{
    if (!try_lock_record(worker) || !worker->record.pid)
        adopt_qemu(worker);
    reply_with_process(worker);
}

/* A pagemap that was opened with this capability shows physical addresses. */
static void drop_sys_admin(const Worker *worker)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    if (syscall(SYS_capset, &header, sets) < 0)
        refuse(worker, errno, "cannot drop a capability: %m");
}

/* open_process() refuses a process that is still root, and none becomes root again. */
void open_memory(Worker *worker)
{
    lock_record(worker);
    drop_sys_admin(worker);

    int process = open_process(worker);
    int maps = openat(process, "maps", O_RDONLY), pagemap = openat(process, "pagemap", O_RDONLY);
    int mem = openat(process, "mem", O_RDWR);
    if (maps < 0 || pagemap < 0 || mem < 0)
        refuse(worker, errno, "cannot open QEMU's memory: %m");
    reply(worker, 0, (int[]){maps, pagemap, mem}, 3);
}

void kill_process(Worker *worker)
{
    lock_record(worker);
    pidfd_send_signal(open_process(worker), SIGKILL, NULL, 0);
}

/* A pidfd is ready only when all threads have exited, whatever state the first one shows. */
static bool has_exited(const JailRecord *record)
{
    if (record_open_process(record, &(ProcessStatus){0}) < 0)
        return errno == ENOENT || errno == ESRCH;

    struct pollfd exited = {.fd = pidfd_open(record->pid, 0), .events = POLLIN};
    return poll(&exited, 1, 0) > 0;
}

/* An earlier release's QEMU that exited before its adoption has left a cgroup and no record. The
 * kernel removes only a cgroup that is empty. */
static void remove_unrecorded_cgroup(const Worker *worker)
{
    char pattern[PATH_MAX];

    snprintf(pattern, sizeof pattern, RECORDS_DIR "/*-%s", worker->request.id);
    if (glob(pattern, GLOB_ERR, NULL, &(glob_t){0}) == GLOB_NOMATCH)
        remove_cgroup(worker);
}

/* The pidfd is the jail's process's if that is still there afterwards. */
void end_process(const JailRecord *record)
{
    struct pollfd exited = {.fd = pidfd_open(record->pid, 0), .events = POLLIN};

    if (record_open_process(record, &(ProcessStatus){0}) >= 0 &&
        pidfd_send_signal(exited.fd, SIGKILL, NULL, 0) == 0)
        poll(&exited, 1, EXIT_TIMEOUT_MS);
}

void free_jail(const Worker *worker)
{
    if (worker->record.has_cgroup)
        remove_cgroup(worker);
    release_uid(worker);

    /* Other workers may have the record open, and be waiting for its lock. */
    if (ftruncate(worker->record_fd, 0) == 0)
        record_remove(worker->args[PRIVILEGED_ARG_RUNTIME_DIR], worker->request.id);
}

void destroy_jail(Worker *worker)
{
    if (!try_lock_record(worker)) {
        remove_unrecorded_cgroup(worker);
        return;
    }
    if (!has_exited(&worker->record))
        refuse(worker, EBUSY, "the jail's process is still running");
    free_jail(worker);
}

void remove_jail(Worker *worker)
{
    if (!try_lock_record(worker))
        return;
    end_process(&worker->record);
    if (!has_exited(&worker->record))
        refuse(worker, EBUSY, "the jail's process is still running");
    free_jail(worker);
}
