#include "daemon/runtime/vm/qemu/chores.h"

typedef struct {
    void (*run)(void *argument);
    void *argument;
} Call;

static void run_call(void *argument, void *unused G_GNUC_UNUSED)
{
    g_autofree Call *call = argument;

    call->run(call->argument);
}

GThreadPool *chores_new(void)
{
    return g_thread_pool_new(run_call, NULL, CHORE_THREADS, FALSE, NULL);
}

void chores_add(GThreadPool *chores, void (*run)(void *argument), void *argument)
{
    g_thread_pool_push(chores, g_memdup2(&(Call){run, argument}, sizeof(Call)), NULL);
}

void chores_finish(GThreadPool *chores)
{
    while (g_thread_pool_get_num_threads(chores) > 0 || g_thread_pool_unprocessed(chores) > 0)
        g_usleep(5 * 1000);
}
