#include "daemon/runtime/vm/qemu/vsock-containment.h"

#include "common/files.h"
#include "common/scope.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/socket.h>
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
                                    G_N_ELEMENTS(program), &options);
}

/* Without flags, it replaces the last hutchd's program in one step. */
static bool attach_filter(const char *cgroup, GError **error)
{
    auto_fd int directory = files_open(cgroup, O_RDONLY | O_DIRECTORY, error);
    if (directory < 0)
        return false;

    auto_fd int filter = load_filter();
    return (filter >= 0 && bpf_prog_attach(filter, directory, BPF_LSM_CGROUP, 0) == 0) ||
           fail_errno(error, "cannot attach a BPF program to %s", cgroup);
}

static VsockContainment open_listeners(const char *cause, const char *fix)
{
    return (VsockContainment){
        g_strconcat("a guest could reach the host's vsock listeners, because ", cause, NULL), fix};
}

VsockContainment vsock_contain(const char *cgroup)
{
    g_autoptr(GError) unfiltered = NULL, unchecked = NULL;

    /* Also on a kernel that fails the other test, for the guests that have vsock nevertheless. */
    if (cgroup && check_bpf_lsm(&unfiltered))
        attach_filter(cgroup, &unfiltered);

    if (!check_source_validation(&unchecked))
        return (VsockContainment){
            g_strdup(unchecked->message),
            "upgrade Linux to 6.1.191, 6.6.161, 6.12.115, 7.3 or another release with that fix"};
    if (!cgroup)
        return open_listeners("machines are not in hutch's cgroup",
                              "set libvirt-uri to embedded, and mount cgroup v2 at /sys/fs/cgroup");
    if (unfiltered)
        return open_listeners(unfiltered->message,
                              "boot Linux 6.0 or later, built with BPF_LSM and DEBUG_INFO_BTF, "
                              "with bpf in its list lsm=, and mount /sys/kernel/security");
    return (VsockContainment){0};
}
