#include "daemon/runtime/vm/qemu/background.h"

typedef struct {
    void (*run)(void *argument);
    void *argument;
} Call;

static void run_call(void *argument, void *unused G_GNUC_UNUSED)
{
    g_autofree Call *call = argument;

    call->run(call->argument);
}

GThreadPool *background_new(void)
{
    return g_thread_pool_new(run_call, NULL, BACKGROUND_THREADS, FALSE, NULL);
}

void background_add(GThreadPool *background, void (*run)(void *argument), void *argument)
{
    g_thread_pool_push(background, g_memdup2(&(Call){run, argument}, sizeof(Call)), NULL);
}

void background_finish(GThreadPool *background)
{
    while (g_thread_pool_get_num_threads(background) > 0 ||
           g_thread_pool_unprocessed(background) > 0)
        g_usleep(5 * 1000);
}
