/*
 * The event bus. Each event on this host is emitted once, and goes to all listeners, such as the
 * audit trail.
 *
 * A type is "noun.verb", in the past tense: "sandbox.paused", "network.denied". Details are a flat
 * object, with what matters most to a person first. They never hold the value of a secret or of
 * an environment variable.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"
#include "daemon/service/tenant/actor.h"

typedef struct Events Events;

typedef struct {
    const char *type;
    const char *tenant;   /* the tenant concerned: NULL or "" for the operator */
    const char *sandbox;  /* a whole id, or NULL */
    const Actor *actor;   /* who asked for it, or NULL */
    json_object *details; /* or NULL */
} Event;

Events *events_new(void);

/* Takes the event's details. Any thread may call, whatever locks it holds. It never waits for the
 * disk or for a reader. */
void events_emit(Events *events, Event event);

/* Builds a details object from pairs of a name and a string. A NULL string adds no member, and a
 * NULL name ends the list. */
json_object *event_details(const char *name, ...) G_GNUC_NULL_TERMINATED;

/* Adds a number to DETAILS and returns them. If DETAILS is NULL, it starts a new object. */
json_object *event_with(json_object *details, const char *name, int64_t number);

/* A listener runs in the emitting thread, so it must be fast and may take only its own locks. */
typedef void (*EventListener)(const Event *event, void *context);

/* Call this only before the first event. */
void events_listen(Events *events, EventListener listener, void *context);
