#include "daemon/runtime/vm/qemu/doctor.h"

#include <linux/landlock.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSTEM_QEMU_DIR "/var/lib/libvirt/qemu"

enum {
    QEMU_11 = 11000000
};

static void finding_clear(void *finding)
{
    g_free(((Finding *)finding)->detail);
}

void doctor_add(GArray *findings, const char *check, int status, const char *fix,
                const char *format, ...)
{
    va_list args;

    va_start(args, format);
    Finding finding = {check, status, g_strdup_vprintf(format, args),
                       status == FINDING_OK ? NULL : fix};
    va_end(args);
    g_array_append_val(findings, finding);
}

/* Under a libvirt daemon, QEMU opens /dev/kvm as a member of the device's group. */
static bool jail_can_open_kvm(void)
{
    struct stat kvm;

    return stat("/dev/kvm", &kvm) == 0 &&
           ((kvm.st_mode & 0006) == 0006 || (kvm.st_gid != 0 && (kvm.st_mode & 0060) == 0060));
}

static bool jail_can_enter(const char *directory)
{
    struct stat status;

    return stat(directory, &status) < 0 || (status.st_mode & S_IXOTH);
}

static void examine_accelerator(GArray *findings, const Hypervisor *hypervisor)
{
    const Host *host = &hypervisor->host;
    g_autoptr(GError) error = NULL;

    if (host_is_emulating(host))
        doctor_add(findings, "accelerator", FINDING_WARNING,
                   "for untrusted code, use a host with hardware virtualisation and /dev/kvm",
                   "guests are emulated, which is slow and is no security boundary: %s",
                   host_check_kvm(host, hypervisor->privileged, &error)
                       ? "the accelerator is set to tcg"
                       : error->message);
    else if (!hypervisor->launcher->builds_jail && !jail_can_open_kvm())
        doctor_add(findings, "accelerator", FINDING_FAILED,
                   "run: chgrp kvm /dev/kvm && chmod 660 /dev/kvm",
                   "only root may open /dev/kvm, and QEMU does not run as root");
    else
        doctor_add(findings, "accelerator", FINDING_OK, NULL, "KVM");
}

/* No bit of an AMD CPU hides its four oldest counters, and these releases of QEMU do not ask KVM to
 * turn them off. */
static void examine_counters(GArray *findings, const Host *host)
{
    g_autofree char *enabled = NULL;

    if (!host_is_emulating(host) && g_str_equal(host->cpu_vendor, "AuthenticAMD") &&
        host->qemu_version < QEMU_11 &&
        g_file_get_contents("/sys/module/kvm/parameters/enable_pmu", &enabled, NULL, NULL) &&
        *enabled == 'Y')
        doctor_add(findings, "counters", FINDING_WARNING, "boot with kvm.enable_pmu=0",
                   "on an AMD CPU, this QEMU leaves each guest four hardware counters");
}

static void examine_transport(GArray *findings, const Hypervisor *hypervisor)
{
    const VsockContainment *vsock = &hypervisor->vsock;
    bool uses_vsock = g_str_equal(hypervisor->host.transport, TRANSPORT_VSOCK);
    g_autoptr(GError) error = NULL;

    if (uses_vsock && vsock->problem)
        doctor_add(findings, "transport", FINDING_WARNING, vsock->fix,
                   "vsock, as set, although it is not contained: %s", vsock->problem);
    else if (uses_vsock)
        doctor_add(findings, "transport", FINDING_OK, NULL,
                   "vsock, over which a guest reaches no other's link and no listener on the host");
    else if (!privileged_ask(hypervisor->privileged, PRIVILEGED_CHECK_VSOCK, &error))
        doctor_add(findings, "transport", FINDING_WARNING,
                   "run modprobe vhost_vsock, and start hutchd as root",
                   "the link uses virtio-serial in place of vsock: %s", error->message);
    else if (!hypervisor->host.allows_vsock)
        doctor_add(findings, "transport", FINDING_OK, NULL, "virtio-serial, as set");
    else
        doctor_add(findings, "transport", FINDING_WARNING, vsock->fix,
                   "the link uses virtio-serial in place of vsock, which is not contained: %s. A "
                   "guest that booted with vsock keeps it until a cold boot",
                   vsock->problem);
}

static void examine_user(GArray *findings, const Hypervisor *hypervisor)
{
    struct passwd entry, *user = NULL;
    char strings[4096];

    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
    if (geteuid() == 0)
        doctor_add(findings, "user", FINDING_WARNING, "set libvirt-uri to embedded",
                   "hutchd stays root, since access to a libvirt daemon is as good as root");
    else
        doctor_add(findings, "user", FINDING_OK, NULL, "hutchd runs as uid %u (%s)%s", geteuid(),
                   user ? user->pw_name : "no account has it",
                   hypervisor->host.jails ? ", and hutch-privileged does what needs root" : "");
}

static void examine_jail(GArray *findings, const Hypervisor *hypervisor)
{
    bool own_jail = hypervisor->launcher->builds_jail;

    if (!hypervisor->host.jails)
        doctor_add(findings, "jail", FINDING_WARNING, "start hutchd as root",
                   "QEMU runs as this user, with its files and network in reach");
    else if (!own_jail && !jail_can_enter(SYSTEM_QEMU_DIR))
        doctor_add(findings, "jail", FINDING_FAILED, "run: chmod o+x " SYSTEM_QEMU_DIR,
                   "a QEMU with a uid of its own cannot reach its files in " SYSTEM_QEMU_DIR);
    else if (!own_jail)
        doctor_add(findings, "jail", FINDING_WARNING, "set libvirt-uri to embedded",
                   "each QEMU has its own uid, but shares the host's network namespace and has no "
                   "AppArmor or SELinux profile, and the libvirt daemon's settings decide on "
                   "seccomp and the limit on tasks");
    else
        doctor_add(findings, "jail", FINDING_OK, NULL,
                   "each QEMU has its own uid, seccomp, no capabilities and no network, and sees "
                   "only its own files and processes");

    if (hypervisor->cgroup_problem)
        doctor_add(findings, "cgroups", FINDING_WARNING,
                   "start hutchd as root, on a host that mounts cgroup v2 at /sys/fs/cgroup",
                   "no cgroup caps a QEMU's CPU and memory: %s", hypervisor->cgroup_problem);
    else
        doctor_add(findings, "cgroups", FINDING_OK, NULL, "%s",
                   own_jail ? "a cgroup caps each QEMU's CPU, memory and tasks"
                            : "libvirt caps each QEMU's CPU and memory");
}

static void examine_landlock(GArray *findings, const Hypervisor *hypervisor)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0)
        doctor_add(findings, "landlock", FINDING_WARNING,
                   "boot Linux 5.13 or later, with landlock in its list lsm=",
                   "the kernel offers no Landlock: %s", g_strerror(errno));
    else
        doctor_add(findings, "landlock", FINDING_OK, NULL, "%s",
                   hypervisor->problem ? "a jail can open only its own files"
                                       : "each QEMU may write only its disk");
}

/* Tenants see the problem too, so only this names the kernel's path. */
static void examine_lack_of_machines(GArray *findings, const Hypervisor *hypervisor)
{
    const char *fix = "do that, or set accelerator to none if isolates are enough";

    if (hypervisor->is_turned_off)
        doctor_add(findings, "machines", FINDING_OK, NULL, "none, as set");
    else if (!g_file_test(hypervisor->kernel, G_FILE_TEST_EXISTS))
        doctor_add(findings, "machines", FINDING_WARNING, fix, "%s (there is no %s)",
                   hypervisor->problem, hypervisor->kernel);
    else
        doctor_add(findings, "machines", FINDING_WARNING, fix, "%s", hypervisor->problem);
}

GArray *doctor_examine(const Hypervisor *hypervisor)
{
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_autofree char *version = host_format_version(hypervisor->host.qemu_version);

    g_array_set_clear_func(findings, finding_clear);
    if (hypervisor->problem) {
        examine_lack_of_machines(findings, hypervisor);
        examine_user(findings, hypervisor);
        examine_landlock(findings, hypervisor);
        return findings;
    }
    doctor_add(findings, "qemu", FINDING_OK, NULL, "version %s", version);
    examine_accelerator(findings, hypervisor);
    examine_counters(findings, &hypervisor->host);
    examine_transport(findings, hypervisor);
    examine_user(findings, hypervisor);
    examine_jail(findings, hypervisor);
    if (hypervisor->launcher->builds_jail)
        examine_landlock(findings, hypervisor);
    return findings;
}

static int64_t kernel_setting(const char *path)
{
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) : 0;
}

void doctor_examine_limits(GArray *findings, int64_t machines)
{
    struct rlimit descriptors;

    getrlimit(RLIMIT_NOFILE, &descriptors);

    /* What a busy machine takes of each, with its share of hutchd. */
    const struct {
        const char *name;
        int64_t limit, each;
        const char *fix;
    } limits[] = {
        {"the limit on open files", descriptors.rlim_cur, 16,
         "raise it with LimitNOFILE= or ulimit -n, or lower max-sandboxes"},
        {"kernel.pid_max", kernel_setting("/proc/sys/kernel/pid_max"), 24,
         "run: sysctl kernel.pid_max=4194304"},
        {"kernel.threads-max", kernel_setting("/proc/sys/kernel/threads-max"), 24,
         "raise it with sysctl, or lower max-sandboxes"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (limits[i].limit < limits[i].each * machines) {
            doctor_add(findings, "limits", FINDING_WARNING, limits[i].fix,
                       "%s is %ld, enough for about %ld sandboxes, and max-sandboxes is %ld",
                       limits[i].name, limits[i].limit, limits[i].limit / limits[i].each, machines);
            return;
        }
    }
    doctor_add(findings, "limits", FINDING_OK, NULL, "files and tasks suffice for %ld sandboxes",
               machines);
}
