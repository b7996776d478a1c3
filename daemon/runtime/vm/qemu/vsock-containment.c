#include "daemon/runtime/vm/qemu/vsock-containment.h"

#include <sys/utsname.h>

/* A function that came with the fix. A version number would miss distributions' backports. */
#define SOURCE_CHECK "vsock_check_source"

static bool check_source_validation(GError **error)
{
    g_autofree char *symbols = NULL;
    struct utsname kernel;

    uname(&kernel);
    return g_file_get_contents("/proc/kallsyms", &symbols, NULL, error) &&
           (strstr(symbols, " " SOURCE_CHECK "\t") || strstr(symbols, " " SOURCE_CHECK "\n") ||
            fail(error, ERROR_FAILED,
                 "Linux %s lets a guest reset or write into another's link (CVE-2026-99123)",
                 kernel.release));
}

/* Without this module a program attaches all the same, and never runs. */
static bool check_bpf_lsm(GError **error)
{
    g_autofree char *list = NULL;

    if (!g_file_get_contents("/sys/kernel/security/lsm", &list, NULL, error))
        return false;

    g_auto(GStrv) modules = g_strsplit(g_strchomp(list), ",", -1);
    return g_strv_contains((const char *const *)modules, "bpf") ||
           fail(error, ERROR_FAILED, "the kernel's security modules (%s) do not include bpf", list);
}

static VsockContainment open_listeners(const char *cause, const char *fix)
{
    return (VsockContainment){
        g_strconcat("a guest could reach the host's vsock listeners, because ", cause, NULL), fix};
}

VsockContainment vsock_contain(Privileged *privileged, bool has_cgroups)
{
    g_autoptr(GError) unfiltered = NULL, unchecked = NULL;

    /* Also on a kernel that fails the other test, for the guests that have vsock nevertheless. */
    if (has_cgroups && check_bpf_lsm(&unfiltered))
        privileged_ask(privileged, PRIVILEGED_FILTER_VSOCK, &unfiltered);

    if (!check_source_validation(&unchecked))
        return (VsockContainment){
            g_strdup(unchecked->message),
            "upgrade Linux to 6.1.191, 6.6.161, 6.12.115, 7.3 or another release with that fix"};
    if (!has_cgroups)
        return open_listeners("machines are not in hutch's cgroup",
                              "set libvirt-uri to embedded, and mount cgroup v2 at /sys/fs/cgroup");
    if (unfiltered)
        return open_listeners(unfiltered->message,
                              "boot Linux 6.0 or later, built with BPF_LSM and DEBUG_INFO_BTF, "
                              "with bpf in its list lsm=, and mount /sys/kernel/security");
    return (VsockContainment){0};
}
