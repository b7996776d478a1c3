/* A guest's copies of workspaces. */
#pragma once

#include "daemon/guest/call.h"
#include "proto/delta.h"

/* Borrows its texts. */
typedef struct {
    const char *name;        /* by which the guest knows the copy */
    const char *path, *user; /* where it is mounted, and who owns its files */
    int64_t id;              /* of this exchange */
    json_object *resend;     /* paths at and beneath which everything counts as changed */
    bool read_only;
    bool send;     /* the guest is to send its changes */
    bool mappings; /* and to count what running programs have mapped among those */
    bool remember; /* and then to make the copy fit for a boot from the disk alone */
} SyncOptions;

/*
 * One exchange: the guest's deltas up to their end, and then the host's. It belongs to one thread.
 * The guest gets its time-out for each step, and all of them must be done by *LIMIT, which another
 * thread may move.
 */
typedef struct Sync Sync;

Sync *sync_open(Guest *guest, const SyncOptions *options, const _Atomic Deadline *limit,
                GError **error);
void sync_close(Sync *sync);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sync, sync_close)

bool sync_receive(Sync *sync, Delta *delta, GError **error);

/* The context of these is the Sync. The last two carry the last delta's contents. */
bool sync_send(const Delta *delta, void *context, GError **error);
gssize sync_read(const void **data, void *context, GError **error);
bool sync_write(const void *data, size_t length, void *context, GError **error);

/* Ends the host's deltas. *CURRENT says whether the copy now matches STAMP. */
bool sync_finish(Sync *sync, uint64_t stamp, bool *current, GError **error);

/* Waits until the process PID has exited, or for no process if that is 0. Returns false if the link
 * or the time ran out first. *UNSAVED says whether a copy may have changed. */
bool guest_await_process(Guest *guest, int64_t pid, Deadline deadline, bool *unsaved);
