#include "daemon/front/http/socket-deadlines.h"

#include <glib.h>
#include <sys/socket.h>

struct SocketDeadlines {
    GMutex lock;
    GCond moved_earlier;
    GHashTable *by_socket;
    Deadline next_check; /* no later than any of them */
};

static gboolean shut_down_if_late(void *socket, void *value, void *context)
{
    SocketDeadlines *deadlines = context;
    Deadline deadline = *(Deadline *)value;

    if (deadline_remaining(deadline) > 0) {
        deadlines->next_check = MIN(deadlines->next_check, deadline);
        return FALSE;
    }
    shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    return TRUE;
}

static void *watch(void *argument)
{
    SocketDeadlines *deadlines = argument;

    g_mutex_lock(&deadlines->lock);
    for (;;) {
        /* A check stays due though its socket has moved on, or each request would cause one. */
        if (deadline_remaining(deadlines->next_check) == 0)
            deadlines->next_check = DEADLINE_NEVER;
        g_hash_table_foreach_remove(deadlines->by_socket, shut_down_if_late, deadlines);
        if (deadlines->next_check == DEADLINE_NEVER)
            g_cond_wait(&deadlines->moved_earlier, &deadlines->lock);
        else
            g_cond_wait_until(&deadlines->moved_earlier, &deadlines->lock,
                              deadlines->next_check * 1000);
    }
    return NULL;
}

SocketDeadlines *socket_deadlines_new(void)
{
    SocketDeadlines *deadlines = g_new0(SocketDeadlines, 1);

    deadlines->by_socket = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_thread_unref(g_thread_new("http-deadlines", watch, deadlines));
    return deadlines;
}

Deadline socket_deadlines_set(SocketDeadlines *deadlines, int socket, Deadline deadline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&deadlines->lock);
    void *key = GINT_TO_POINTER(socket);
    const Deadline *stored = g_hash_table_lookup(deadlines->by_socket, key);
    Deadline old = stored ? *stored : DEADLINE_NEVER;

    if (deadline == DEADLINE_NEVER)
        g_hash_table_remove(deadlines->by_socket, key);
    else
        g_hash_table_insert(deadlines->by_socket, key, g_memdup2(&deadline, sizeof deadline));
    if (deadline < deadlines->next_check) {
        deadlines->next_check = deadline;
        g_cond_signal(&deadlines->moved_earlier);
    }
    return old;
}
