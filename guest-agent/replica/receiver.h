/* What the files that take in the host's deltas share. */
#pragma once

#include "guest-agent/replica/replica.h"

enum {
    DELTAS_BETWEEN_DRAINS = 500 /* the agent's own events must not fill the queue */
};

/* A delta that waits for the end of its unit. Its contents are in a staged file. */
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
    const char *staged; /* the name, in the replica's home, of that delta's contents; or NULL */
    bool answers;       /* the host has heard of every debt, and answers for each */
    bool is_whole;
    bool has_gaps; /* something was left out that no later exchange would bring up */

    Steps roots, steps; /* of the unit in hand, if there are roots */
    size_t step_count;
} Receiver;

/* place.c */

/* Reads the contents of the delta in hand into a new file or symlink. */
int place_contents(Receiver *receiver, int folder, const char *name);

/* Makes ITEM as that delta says, or leaves it owed. */
int place_delta(Receiver *receiver, Item *item);
void place_nothing(Receiver *receiver, Item *item, int folder);
int place_settle(Receiver *receiver, Item *item, Look look);

/* Leaves ITEM as it is, although it has not changed here. */
void place_hold(Receiver *receiver, Item *item);

/* Whether ITEM has changed since the host heard of it, or may at any moment. */
bool place_is_in_use(Receiver *receiver, Item *item);

/* In a whole run, removes or holds what the host has not named, at and beneath TOP. */
int place_unnamed(Receiver *receiver, Item *top, bool holds);

/* unit.c */

/* Each takes the delta in hand. */
int unit_add_root(Receiver *receiver);
int unit_add_step(Receiver *receiver);
int unit_finish(Receiver *receiver);

void unit_clear(Receiver *receiver);
