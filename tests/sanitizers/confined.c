/*
 * hutch-egress keeps its whole confinement under a sanitizer. So the runtime does now what it
 * would put off until the first report, when it can open no file.
 */
#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
    return unused;
}

/* TSan starts a thread of its own with the program's first. It would spin where it may not sleep.
 */
static void dismiss_background_thread(void)
{
    pthread_t first;

    if (pthread_create(&first, NULL, do_nothing, NULL) == 0)
        pthread_join(first, NULL);
    __sanitizer_sandbox_on_notify(&(__sanitizer_sandbox_arguments){0});
}

__attribute__((constructor)) static void prepare_for_confinement(void)
{
    g_autofree char *path = g_strdup_printf(REPORT_PATH ".hutch-egress.%d", getpid());
    int report = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    char name[100];

    if (report >= 0)
        __sanitizer_set_report_fd(GINT_TO_POINTER(report));
    /* The first name that is looked up loads those of all the others. */
    __sanitizer_symbolize_pc(__builtin_return_address(0), "%f", name, sizeof name);
    dismiss_background_thread();
}

/* The stack that hutch-egress asks for is smaller than TSan's variables for one thread. */
int pthread_setattr_default_np(const pthread_attr_t *attr G_GNUC_UNUSED)
{
    return 0;
}

/* The filter refuses this call, and ASan insists on an answer. The runtimes ask as they start. */
__attribute__((no_sanitize("address", "thread"))) int sigaltstack(const stack_t *ss G_GNUC_UNUSED,
                                                                  stack_t *oss)
{
    if (oss)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    return 0;
}
