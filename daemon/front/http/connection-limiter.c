#include "daemon/front/http/connection-limiter.h"

#include "daemon/front/http/listener.h"

#include <glib.h>

struct ConnectionLimiter {
    unsigned max_total, max_per_address;

    GMutex lock;
    unsigned taken;
    GHashTable *by_address;
};

/* All the connections from one address share one slot, which counts them. */
struct ConnectionSlot {
    ConnectionLimiter *limiter;
    char *address;
    unsigned taken;
};

ConnectionLimiter *connection_limiter_new(unsigned max_total, unsigned max_per_address)
{
    ConnectionLimiter limiter = {
        .max_total = max_total,
        .max_per_address = max_per_address,
        .by_address = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };

    return g_memdup2(&limiter, sizeof limiter);
}

ConnectionSlot *connection_limiter_acquire(ConnectionLimiter *limiter, const struct sockaddr *peer)
{
    g_autofree char *address = listener_describe_peer(peer);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&limiter->lock);
    ConnectionSlot *slot = g_hash_table_lookup(limiter->by_address, address);
    if (limiter->taken >= limiter->max_total ||
        (slot && *address && slot->taken >= limiter->max_per_address))
        return NULL;
    if (!slot) {
        slot = g_memdup2(&(ConnectionSlot){limiter, g_strdup(address), 0}, sizeof *slot);
        g_hash_table_insert(limiter->by_address, slot->address, slot);
    }
    limiter->taken++;
    slot->taken++;
    return slot;
}

void connection_slot_release(ConnectionSlot *slot)
{
    ConnectionLimiter *limiter = slot->limiter;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&limiter->lock);
    limiter->taken--;
    if (--slot->taken == 0)
        g_hash_table_remove(limiter->by_address, slot->address);
}
