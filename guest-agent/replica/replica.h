/*
 * The guest's copy of one workspace. What the files in this directory share.
 *
 * The copy is a plain folder on the guest's disk. fanotify queues what happens in it, and nothing
 * reads that queue until the host asks, so keeping track costs a command next to nothing.
 *
 * Each path carries the token that the host gave it, which says what a change to it was made
 * against. Tokens live here, so they stay right through a pause, a fork and a rollback. The host
 * decides what becomes of a change, and trusts none of this.
 */
#pragma once

#include "guest-agent/replica/index.h"
#include "guest-agent/request.h"

enum {
    MOST_UNANSWERED = 256
};

typedef struct Replica {
    SLIST_ENTRY(Replica) others;
    char *id;
    int home;   /* the folder that holds the files, the stored index and a file on its way in */
    int files;  /* a descriptor through which the agent can write, however they are mounted */
    int events; /* fanotify */
    _Atomic bool has_suspects;

    /* Held for a whole exchange. It guards the index and all below. */
    pthread_mutex_t lock;
    Index *index;
    dev_t device;
    bool mounted;

    /* The exchanges that the host may have committed without the tokens here showing it. */
    uint64_t unanswered[MOST_UNANSWERED];
    size_t unanswered_count;
} Replica;

/* watch.c */

int watch_open(void);

/* Asks the kernel to report on the folder ITEM, which is open as FD. */
void watch_folder(Replica *replica, Item *item, int fd);

/* These turn the queued events into suspects. An exchange begins with all of them, since its thread
 * may have served a write before. From then on, what that thread causes is the exchange's own. */
void watch_drain_all(Replica *replica);
void watch_drain(Replica *replica);

/* Writes through a mapping raise no event until it goes. This finds the files that have one. */
void watch_mappings(Replica *replica);

/* cursor.c: reaches items without following a symlink, and keeps the last folder open. */

typedef struct {
    Replica *replica;
    int fd; /* starts as -1 */
    char folder[DELTA_MAX_PATH + 1];
} Cursor;

/* The folder that holds PATH, which stays the cursor's, or a negative errno. */
int cursor_enter(Cursor *cursor, const char *path);
void cursor_leave(Cursor *cursor);

/* How NAME looks in FOLDER, which may be an errno. Whatever cannot be saved counts as missing. */
Look look_at(int folder, const char *name);

bool is_open_for_writing(int folder, const char *name);

/* send.c and receive.c: the two halves of an exchange. */

int replica_send(Replica *replica, Request *request);
int replica_receive(Replica *replica, Request *request);
