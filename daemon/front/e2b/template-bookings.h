/*
 * E2B's clients announce a build, upload its files, and only then send its steps. A booking holds
 * what they announced. It is kept in memory, for two hours. Any thread may call.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/runtime/vm/qemu/vm-config.h"
#include "daemon/service/event/events.h"

typedef struct Bookings Bookings;

/* Only `started` changes, atomically. */
typedef struct {
    char *id; /* which the build gets too */
    char *secret;
    char *tenant, *name;
    GStrv tags;          /* one or more */
    Resources resources; /* 0 where the client named nothing */
    Deadline expires;
    gint started;
} Booking;

void booking_unref(Booking *booking);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Booking, booking_unref)

/* A tenant's bookings go when EVENTS tell of its removal, so that a namesake inherits none. */
Bookings *bookings_new(Events *events);

/* Each returns a reference, or NULL. A tenant with too many bookings loses its oldest. */
Booking *bookings_add(Bookings *bookings, const char *tenant, const char *name,
                      const char *const *tags, const Resources *resources);
Booking *bookings_with_id(Bookings *bookings, const char *id);
Booking *bookings_latest(Bookings *bookings, const char *tenant, const char *name);
