#include "daemon/service/bundle/build-queue.h"

#include "common/deadline.h"

#include <poll.h>

enum {
    MAX_WAIT_MS = 2 * 60 * 1000,
    HANG_UP_CHECK_MS = 100,
};

struct BuildQueue {
    unsigned slots;
    GMutex lock;
    GCond changed;
    GQueue order; /* of BuildSlots. The first few are running. */
};

struct BuildSlot {
    BuildQueue *queue;
    const char *tenant;
};

BuildQueue *build_queue_new(unsigned slots)
{
    BuildQueue *queue = g_new0(BuildQueue, 1);

    queue->slots = slots;
    return queue;
}

static unsigned count_of_tenant(const BuildQueue *queue, const char *tenant)
{
    unsigned count = 0;

    for (const GList *link = queue->order.head; link; link = link->next)
        count += g_str_equal(((const BuildSlot *)link->data)->tenant, tenant);
    return count;
}

/* Returns whether it may run now. */
static bool advance(BuildQueue *queue, BuildSlot *slot)
{
    if (!g_queue_find(&queue->order, slot) &&
        count_of_tenant(queue, slot->tenant) < (queue->slots + 1) / 2)
        g_queue_push_tail(&queue->order, slot);

    int place = g_queue_index(&queue->order, slot);
    return place >= 0 && (unsigned)place < queue->slots;
}

static bool await_turn(BuildSlot *slot, int cancel_fd, GError **error)
{
    BuildQueue *queue = slot->queue;
    Deadline deadline = deadline_after(MAX_WAIT_MS);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->lock);

    while (!advance(queue, slot)) {
        if (poll(&(struct pollfd){.fd = cancel_fd, .events = POLLRDHUP}, 1, 0) > 0)
            return fail_caller_gone(error);
        if (deadline_remaining(deadline) == 0)
            return fail(error, ERROR_HOST_FULL, "too many programs are waiting to be bundled");
        g_cond_wait_until(&queue->changed, &queue->lock,
                          g_get_monotonic_time() + HANG_UP_CHECK_MS * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

BuildSlot *build_queue_enter(BuildQueue *queue, const char *tenant, int cancel_fd, GError **error)
{
    g_autoptr(BuildSlot) slot = g_memdup2(&(BuildSlot){queue, tenant ?: ""}, sizeof(BuildSlot));

    return await_turn(slot, cancel_fd, error) ? g_steal_pointer(&slot) : NULL;
}

void build_queue_leave(BuildSlot *slot)
{
    BuildQueue *queue = slot->queue;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->lock);

    g_queue_remove(&queue->order, slot);
    g_cond_broadcast(&queue->changed);
    g_free(slot);
}
