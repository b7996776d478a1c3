/*
 * What happens on this host, told once to all who need to know, such as the audit trail.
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
    const char *tenant;   /* whose affair it is: NULL or "" for the operator's */
    const char *sandbox;  /* a whole id, or NULL */
    const Actor *actor;   /* who asked for it, or NULL */
    json_object *details; /* or NULL */
} Event;

Events *events_new(void);

/* Takes the event's details. Any thread may call, whatever locks it holds. It waits neither for the
 * disk nor for a reader. */
void events_emit(Events *events, Event event);

/* New details from pairs of a name and a text. A NULL text adds no member, and a NULL name ends. */
json_object *event_details(const char *name, ...) G_GNUC_NULL_TERMINATED;

/* Adds a number to DETAILS, which are new if NULL, and returns them. */
json_object *event_with(json_object *details, const char *name, int64_t number);

/* Runs in the thread that emits, so it must be quick, and may take no lock but its own. */
typedef void (*EventListener)(const Event *event, void *context);

/* Only before the first event. */
void events_listen(Events *events, EventListener listener, void *context);
