/* Shared by the files that apply the host's deltas. */
#pragma once

#include "guest-agent/replica/replica.h"

enum {
    DELTAS_BETWEEN_DRAINS = 500 /* the agent's own events must not fill the queue */
};

/* A delta that is waiting for the end of its unit. Its contents are in a staged file. */
typedef struct Step {
    STAILQ_ENTRY(Step) others;
    Delta delta;
    char staged[32];
    char path[];
} Step;

typedef STAILQ_HEAD(, Step) Steps;

typedef struct {
    Replica *replica;
    Index *index;
    Request *request;
    Record record;
    Cursor cursor;
    DeltaReader reader;
    Delta delta;
    const char *staged; /* the file in the replica's home that holds the contents, or NULL */
    bool answers;       /* the host has seen every pending path, and answers for each */
    bool is_whole;
    bool has_gaps; /* something was skipped that no later exchange would send */

    Steps roots, steps; /* of the current unit, if there are roots */
    size_t step_count;
} Receiver;

/* place.c */

/* Reads the contents of the current delta into a new file or symlink. */
int place_contents(Receiver *receiver, int folder, const char *name);

/* Applies the current delta to ITEM, or leaves ITEM pending. */
int place_delta(Receiver *receiver, Item *item);
int place_settle(Receiver *receiver, Item *item, FileState state);

/* Leaves ITEM as it is for a later exchange, although it has no local change. */
void place_hold(Receiver *receiver, Item *item);

/* Whether ITEM has changed since it was last sent to the host, or may change at any moment. */
bool place_is_in_use(Receiver *receiver, Item *item);

/* In a DELTA_WHOLE run, removes or holds the items at and beneath TOP that the host has not
 * named. */
int place_unnamed(Receiver *receiver, Item *top, bool holds);

/* unit.c */

/* Each consumes the current delta. */
int unit_add_root(Receiver *receiver);
int unit_add_step(Receiver *receiver);
int unit_finish(Receiver *receiver);

void unit_clear(Receiver *receiver);
