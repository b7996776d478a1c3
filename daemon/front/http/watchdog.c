#include "daemon/front/http/watchdog.h"

#include <glib.h>
#include <sys/socket.h>

struct Watchdog {
    GMutex lock;
    GCond hastened;
    GHashTable *deadlines; /* by socket */
    Deadline next_check;   /* no later than any of them */
};

static gboolean shut_down_if_late(void *socket, void *value, void *context)
{
    Watchdog *watchdog = context;
    Deadline deadline = *(Deadline *)value;

    if (deadline_remaining(deadline) > 0) {
        watchdog->next_check = MIN(watchdog->next_check, deadline);
        return FALSE;
    }
    shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    return TRUE;
}

static void *watch(void *argument)
{
    Watchdog *watchdog = argument;

    g_mutex_lock(&watchdog->lock);
    for (;;) {
        watchdog->next_check = DEADLINE_NEVER;
        g_hash_table_foreach_remove(watchdog->deadlines, shut_down_if_late, watchdog);
        if (watchdog->next_check == DEADLINE_NEVER)
            g_cond_wait(&watchdog->hastened, &watchdog->lock);
        else
            g_cond_wait_until(&watchdog->hastened, &watchdog->lock, watchdog->next_check * 1000);
    }
    return NULL;
}

Watchdog *watchdog_new(void)
{
    Watchdog *watchdog = g_new0(Watchdog, 1);

    watchdog->deadlines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_thread_unref(g_thread_new("http-watchdog", watch, watchdog));
    return watchdog;
}

Deadline watchdog_set(Watchdog *watchdog, int socket, Deadline deadline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watchdog->lock);
    void *key = GINT_TO_POINTER(socket);
    const Deadline *stored = g_hash_table_lookup(watchdog->deadlines, key);
    Deadline old = stored ? *stored : DEADLINE_NEVER;

    if (deadline == DEADLINE_NEVER)
        g_hash_table_remove(watchdog->deadlines, key);
    else
        g_hash_table_insert(watchdog->deadlines, key, g_memdup2(&deadline, sizeof deadline));
    if (deadline < watchdog->next_check)
        g_cond_signal(&watchdog->hastened);
    return old;
}
