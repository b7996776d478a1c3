#include "daemon/runtime/vm/qemu/host.h"

#include "common/files.h"

#include <x86intrin.h>

/* The value of the first "KEY: value" line in one of the kernel's reports. */
static char *report_value(const char *path, const char *key)
{
    g_autofree char *report = NULL;

    if (!g_file_get_contents(path, &report, NULL, NULL))
        return g_strdup("");
    for (char *rest = report, *line; (line = strsep(&rest, "\n"));) {
        char *name = strsep(&line, ":");

        if (line && g_str_equal(g_strchomp(name), key))
            return g_strdup(g_strstrip(line));
    }
    return g_strdup("");
}

/* A reading of the time-stamp counter and of the clock, from the tightest of several tries. */
static void sample_tsc(uint64_t *ticks, int64_t *nanoseconds)
{
    uint64_t tightest = 0;

    for (int i = 0; i < 16; i++) {
        struct timespec now;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        uint64_t spread = __rdtsc() - before;

        if (i == 0 || spread < tightest) {
            tightest = spread;
            *ticks = before + spread / 2;
            *nanoseconds = now.tv_sec * 1000000000 + now.tv_nsec;
        }
    }
}

/* An emulated guest counts the host's ticks, and can hang when it measures their rate itself. */
static unsigned measure_tsc_khz(void)
{
    uint64_t ticks[2];
    int64_t nanoseconds[2];

    sample_tsc(&ticks[0], &nanoseconds[0]);
    g_usleep(20 * 1000);
    sample_tsc(&ticks[1], &nanoseconds[1]);
    return (ticks[1] - ticks[0]) * 1000000 / (nanoseconds[1] - nanoseconds[0]);
}

bool host_check_kvm(const Host *host, Privileged *privileged, GError **error)
{
    const char *const *flags = (const char *const *)host->cpu_flags;

    if (!g_strv_contains(flags, "vmx") && !g_strv_contains(flags, "svm"))
        return fail(error, ERROR_FAILED, "the CPU shows no hardware virtualisation (vmx or svm)");
    return privileged_ask(privileged, PRIVILEGED_CHECK_KVM, error);
}

/* The kernel also lists its own findings and mitigations, which change with every upgrade. */
static GStrv instruction_sets(void)
{
    g_autofree char *line = report_value("/proc/cpuinfo", "flags");
    g_auto(GStrv) flags = g_strsplit(line, " ", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    g_autoptr(GRegex) wanted = g_regex_new(
        "^(ss+e.+|avx.*|amx.*|xsave[cs]?|xsaveopt|v?aes|v?pclmulqdq|bmi.|fma.?|f16c|sha_ni|gfni|"
        "rd(rand|seed|tscp|pid)|adx|abm|mov(be|dir.*)|popcnt|cx16|clflushopt|clwb|pku|fsgsbase|"
        "(inv)?pcid|sm[ae]p|umip|pdpe1gb|rtm|serialize|vmx|svm)$",
        0, 0, NULL);

    for (char **flag = flags; *flag; flag++)
        if (g_regex_match(wanted, *flag, 0, NULL))
            g_strv_builder_add(kept, *flag);
    return g_strv_builder_end(kept);
}

bool host_probe(Host *host, Privileged *privileged, const char *accelerator, const char *transport,
                GError **error)
{
    host->jails = privileged_is_root(privileged);
    host->cpu_vendor = report_value("/proc/cpuinfo", "vendor_id");
    host->cpu_model = report_value("/proc/cpuinfo", "model name");
    host->cpu_flags = instruction_sets();
    host->tsc_khz = measure_tsc_khz();
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &host->boot_id, NULL, error))
        return false;
    g_strstrip(host->boot_id);

    if (g_str_equal(accelerator, ACCELERATOR_KVM) && !host_check_kvm(host, privileged, error))
        return fail_within(error, "the accelerator is set to kvm");
    if (g_str_equal(transport, TRANSPORT_VSOCK) &&
        !privileged_ask(privileged, PRIVILEGED_CHECK_VSOCK, error))
        return fail_within(error, "the transport is set to vsock");

    bool kvm = !g_str_equal(accelerator, ACCELERATOR_TCG) && host_check_kvm(host, privileged, NULL);
    host->accelerator = kvm ? ACCELERATOR_KVM : ACCELERATOR_TCG;
    host->allows_vsock = !g_str_equal(transport, TRANSPORT_SERIAL) &&
                         privileged_ask(privileged, PRIVILEGED_CHECK_VSOCK, NULL);
    return true;
}

bool host_is_emulating(const Host *host)
{
    return g_str_equal(host->accelerator, ACCELERATOR_TCG);
}

char *host_format_version(unsigned long version)
{
    if (!version)
        return g_strdup(HOST_NONE);
    return g_strdup_printf("%lu.%lu.%lu", version / 1000000, version / 1000 % 1000, version % 1000);
}
