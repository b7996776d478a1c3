/*
 * The sanitizers' settings. They are compiled in, since hutch-egress gets no environment, and
 * neither do the programs in some tests.
 */
#include <glib.h>

/* The runtime guesses the size of a library's thread-local block, and now and then dies of it. */
#define COMMON_OPTIONS "log_path='" REPORT_PATH "' log_exe_name=1 intercept_tls_get_addr=0 "

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);

const char *__asan_default_options(void)
{
    return COMMON_OPTIONS "detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
    return COMMON_OPTIONS "print_stacktrace=1";
}

/* A race leaves the exit status alone, so that the test goes on to find the next. With io_sync, a
 * write to any socket or file would count as coming before every later read, and hide most races.
 */
const char *__tsan_default_options(void)
{
    return COMMON_OPTIONS "exitcode=0 atexit_sleep_ms=0 io_sync=0 history_size=4";
}

const char *__tsan_default_suppressions(void)
{
    return
        /* It orders its threads by GObject's atomics and GLib's main contexts. */
        "race:libvirt.so\n"
        /* Finding a machine again, libvirt hands a locked mutex to another thread. */
        "mutex:libvirt*.so\n"
        /* It exits at once when hutchd does, while a half-closed connection has yet to join one. */
        "thread:hutch-egress\n"
        /* glibc frees a dead thread's variables under a lock of its own. */
        "race:_dl_deallocate_tls\n";
}

/* GLib's own allocator would hide from a sanitizer where a block's life begins and ends. */
static void allocate_with_malloc(void)
{
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    g_slice_set_config(G_SLICE_CONFIG_ALWAYS_MALLOC, TRUE);
    G_GNUC_END_IGNORE_DEPRECATIONS
}

/* GLib allocates in its constructor, which runs before a program's. */
__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) =
    allocate_with_malloc;
