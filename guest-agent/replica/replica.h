/*
 * A replica is the guest's copy of one workspace. The files in this directory share this header.
 *
 * The copy is a plain folder on the guest's disk. fanotify queues its changes, and nothing reads
 * that queue until the host asks, so tracking costs a command almost nothing.
 *
 * Each path carries the token that the host gave it, which identifies the base of any change to it.
 * Tokens are kept in the guest, so they stay correct across a pause, a fork and a rollback. The
 * host decides how to merge a change, and trusts none of this.
 */
#pragma once

#include "guest-agent/replica/index.h"
#include "guest-agent/request.h"

enum {
    MAX_UNANSWERED = 256
};

typedef struct Replica {
    SLIST_ENTRY(Replica) others;
    char *id;
    int home;   /* the folder with the files, the stored index and incoming files */
    int files;  /* writable by the agent, even if the mount is read-only */
    int events; /* fanotify */
    _Atomic bool is_dirty;

    /* Held for a whole exchange. It guards the index and all below. */
    pthread_mutex_t lock;
    Index *index;
    dev_t device;
    bool mounted;

    /* The exchanges that the host may have committed although their answers never arrived. */
    uint64_t unanswered[MAX_UNANSWERED];
    size_t unanswered_count;
} Replica;

/* watch.c */

int watch_open(void);

/* Asks the kernel to report on the folder ITEM, which is open as FD. */
void watch_folder(Replica *replica, Item *item, int fd);

/* These mark the items in the queued events as dirty. An exchange begins with watch_drain_all(),
 * because its thread may have served a write before. After that, watch_drain() ignores the thread's
 * own events. */
void watch_drain_all(Replica *replica);
void watch_drain(Replica *replica);

/* Writes through a mapping raise no event until it is unmapped. This finds the files that are
 * mapped. */
void watch_mappings(Replica *replica);

/* cursor.c: reaches items without following a symlink, and keeps the last folder open. */

typedef struct {
    Replica *replica;
    int fd; /* starts as -1 */
    char folder[DELTA_MAX_PATH + 1];
} Cursor;

/* Returns the folder that holds PATH, which the cursor owns, or a negative errno. */
int cursor_enter(Cursor *cursor, const char *path);
void cursor_leave(Cursor *cursor);

/* Returns the state of NAME in FOLDER, which may be a negative errno. A file type that cannot be
 * saved counts as missing. */
FileState file_state_at(int folder, const char *name);

bool is_open_for_writing(int folder, const char *name);

/* send.c and receive.c: the two halves of an exchange. */

int replica_send(Replica *replica, Request *request);
int replica_receive(Replica *replica, Request *request);
