/* What the workspace files in this directory share. */
#pragma once

#include "daemon/guest/workspace.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/workspaces.h"
#include "daemon/service/workspace/merge.h"

enum {
    SIGN_OF_LIFE_MS = 5000
};

typedef struct {
    Workspace *workspace;
    char *path;
    bool read_only;

    /* The link over which the copy last became the newest version, and the workspace's state then.
     * While both are the same, there is nothing to bring in, and no need to ask the guest. */
    Guest *guest;
    uint64_t state;
    int64_t version;

    GError *unsaved, *stale; /* why the last try in each direction failed */
} Mount;

/* A command, a cell or a request for files, whose changes have yet to be saved. */
typedef struct {
    int64_t id;        /* a command's pid, or else a negative number */
    const char *cause; /* of the version that its end makes */
    Actor actor;
    char *text;
    const Guest *watched_over; /* only to be compared */
} Job;

struct Mounts {
    char *key, *user;
    Mount each[MAX_MOUNTS];
    size_t count;
    Guest *joined; /* needs the turn */

    GMutex exchanging; /* taken before `lock` */
    _Atomic Deadline limit;
    _Atomic bool saving; /* with the turn, until the limit at most */

    /* Saves are numbered as they begin. One covers all that its guest had written by then. */
    _Atomic uint64_t saves_begun;
    uint64_t last_full_save;      /* these two are guarded by `exchanging` */
    const Guest *last_full_guest; /* only to be compared */

    GMutex lock;         /* guards what changes in a Mount, and the rest; never held across I/O */
    GQueue jobs;         /* the latest first */
    GQueue unsaved_jobs; /* ended, with changes that were refused */
    int64_t last_request;
    unsigned vigils;
    json_object *notices;
};

void job_free(Job *job);

/* One round of exchanges. It borrows all that it points to. */
typedef struct {
    Sandbox *sandbox;
    Guest *guest;
    const Actor *actor;
    const char *command;
    json_object *candidates; /* if several jobs may have made the changes: see Author */
    const char *cause;       /* for the version's record. Without one, nothing is saved. */
    bool mappings, remember;
    bool is_last; /* nothing is brought in */
} Errand;

/* Goes through all the mounts, and fails with the first one's error. Needs `exchanging`. */
bool mounts_exchange(const Errand *errand, GError **error);

/* The same, in the name of the job ID or, for 0, of whichever jobs there are. */
bool mounts_exchange_for(Errand errand, int64_t id, GError **error);

/* Brings in what the copy lacks. Over a new link, it first saves. */
bool mounts_update(Sandbox *sandbox, Guest *guest, GError **error);

/* Watches the guest's commands for their ends, also those that only it knows of. */
void mounts_watch_commands(Sandbox *sandbox, Guest *guest);

/* Whether a copy lacks something, or has not been heard of over GUEST, which *IS_NEW then says. */
bool mounts_are_behind(Mounts *mounts, const Guest *guest, bool *is_new);

/* Takes what has not been told, and adds the failures that last. NULL if there is nothing. */
json_object *mounts_take_notices(Mounts *mounts);
