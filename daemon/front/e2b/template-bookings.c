#include "daemon/front/e2b/template-bookings.h"

enum {
    LIFETIME_MS = 2 * 60 * 60 * 1000,
    MAX_PER_TENANT = 256,
};

struct Bookings {
    GMutex lock;
    GPtrArray *all; /* oldest first */
};

static void booking_clear(void *argument)
{
    Booking *booking = argument;

    g_free(booking->id);
    g_free(booking->secret);
    g_free(booking->tenant);
    g_free(booking->name);
    g_strfreev(booking->tags);
}

void booking_unref(Booking *booking)
{
    g_atomic_rc_box_release_full(booking, booking_clear);
}

static void forget_removed_tenant(const Event *event, void *context)
{
    if (!g_str_equal(event->type, "tenant.removed"))
        return;

    Bookings *bookings = context;
    const char *tenant = message_string(event->details, "tenant", "");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bookings->lock);
    for (guint i = bookings->all->len; i-- > 0;)
        if (g_str_equal(((Booking *)bookings->all->pdata[i])->tenant, tenant))
            g_ptr_array_remove_index(bookings->all, i);
}

Bookings *bookings_new(Events *events)
{
    Bookings *bookings = g_new0(Bookings, 1);

    bookings->all = g_ptr_array_new_with_free_func((GDestroyNotify)booking_unref);
    events_listen(events, forget_removed_tenant, bookings);
    return bookings;
}

static void make_room(Bookings *bookings, const char *tenant)
{
    unsigned count = 0;

    for (guint i = bookings->all->len; i-- > 0;) {
        const Booking *booking = bookings->all->pdata[i];

        if (deadline_remaining(booking->expires) == 0 ||
            (g_str_equal(booking->tenant, tenant) && ++count >= MAX_PER_TENANT))
            g_ptr_array_remove_index(bookings->all, i);
    }
}

Booking *bookings_add(Bookings *bookings, const char *tenant, const char *name,
                      const char *const *tags, const Resources *resources)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bookings->lock);
    Booking *booking = g_atomic_rc_box_new(Booking);

    *booking = (Booking){
        .id = id_new(),
        .secret = id_new(),
        .tenant = g_strdup(tenant),
        .name = g_strdup(name),
        .tags = g_strdupv((char **)tags),
        .resources = *resources,
        .expires = deadline_after(LIFETIME_MS),
    };
    make_room(bookings, tenant);
    g_ptr_array_add(bookings->all, booking);
    return g_atomic_rc_box_acquire(booking);
}

/* By ID unless that is NULL. */
static Booking *find(Bookings *bookings, const char *id, const char *tenant, const char *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bookings->lock);

    for (guint i = bookings->all->len; i-- > 0;) {
        Booking *booking = bookings->all->pdata[i];

        if (deadline_remaining(booking->expires) > 0 &&
            (id ? g_str_equal(booking->id, id)
                : g_str_equal(booking->tenant, tenant) && g_str_equal(booking->name, name)))
            return g_atomic_rc_box_acquire(booking);
    }
    return NULL;
}

Booking *bookings_with_id(Bookings *bookings, const char *id)
{
    return find(bookings, id, "", "");
}

Booking *bookings_latest(Bookings *bookings, const char *tenant, const char *name)
{
    return find(bookings, NULL, tenant, name);
}
