#include "daemon/front/http/seats.h"

#include "common/scope.h"
#include "daemon/front/http/listener.h"

#include <glib.h>

struct Seats {
    unsigned in_all, per_address;

    pthread_mutex_t lock;
    unsigned taken;
    GHashTable *by_address;
};

/* All the connections from one address share one. */
struct Seat {
    Seats *seats;
    char *address;
    unsigned taken;
};

Seats *seats_new(unsigned in_all, unsigned per_address)
{
    Seats seats = {
        .in_all = in_all,
        .per_address = per_address,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_address = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };

    return g_memdup2(&seats, sizeof seats);
}

Seat *seats_take(Seats *seats, const struct sockaddr *peer)
{
    g_autofree char *address = listener_describe_peer(peer);

    LOCK_SCOPE(&seats->lock);
    Seat *seat = g_hash_table_lookup(seats->by_address, address);
    if (seats->taken >= seats->in_all || (seat && *address && seat->taken >= seats->per_address))
        return NULL;
    if (!seat) {
        seat = g_memdup2(&(Seat){seats, g_strdup(address), 0}, sizeof *seat);
        g_hash_table_insert(seats->by_address, seat->address, seat);
    }
    seats->taken++;
    seat->taken++;
    return seat;
}

void seat_leave(Seat *seat)
{
    Seats *seats = seat->seats;

    LOCK_SCOPE(&seats->lock);
    seats->taken--;
    if (--seat->taken == 0)
        g_hash_table_remove(seats->by_address, seat->address);
}
