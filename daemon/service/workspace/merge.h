/*
 * Merges the changes that a sandbox has made to its copy of a workspace, and computes the deltas
 * that bring the copy up to the newest version. A merge belongs to one thread.
 *
 * Each change carries the token of its base, which is the state that it was made against. If the
 * workspace still has that base, the change is applied. If someone else changed the path first,
 * text files are merged. For other files, the earlier change stays and this one is saved beside it
 * as a conflict copy. A database with its side files, or a repository, is a unit, which is applied
 * or copied as a whole. A guest that lies about a token gains nothing that it could not get by
 * writing.
 *
 * An exchange can be interrupted after its commit, and the guest then offers its changes again with
 * the old tokens. So each exchange has an id, which its version records, and a guest lists the
 * exchanges whose answers it never received. What it offered in those exchanges is the real base.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/service/workspace/merge-versions.h"
#include "proto/delta.h"

typedef struct Merge Merge;

/* AUTHOR must outlive the merge. NOTIFY is called only after a commit. */
Merge *merge_new(Workspace *workspace, const Author *author, bool read_only, NoticeSink notify,
                 void *context);
void merge_free(Merge *merge);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* Returns the exchange's id for the guest. It is positive. */
int64_t merge_id(const Merge *merge);

/* Call this for each of the guest's deltas, including DELTA_END. SOURCE yields the contents, which
 * are not read if the write is forbidden. */
bool merge_take(Merge *merge, const Delta *delta, ByteSource source, void *context, GError **error);

/*
 * Commits the offered changes as a version, if they change anything. Gives up once *LIMIT has
 * passed.
 *
 * RESENT is an array of the paths beneath which the guest was asked to send every file. If the rest
 * of a unit cannot be recovered from the history, its paths are added to RESENT and the commit
 * fails. merge_needs_more() then returns true, and a new exchange must ask for those paths too.
 */
bool merge_commit(Merge *merge, const char *cause, const _Atomic Deadline *limit,
                  json_object *resent, GError **error);
bool merge_needs_more(const Merge *merge);

/* The version to which a guest's copy was updated. */
typedef struct {
    int64_t version;
    uint64_t stamp; /* identifies the copy's version in the next exchange */
    uint64_t state; /* the value of workspace_state() at that version */
} CatchUpResult;

typedef struct {
    bool (*send)(const Delta *delta, void *context, GError **error);
    ByteSink write; /* takes the last delta's contents */
    void *context;
} DeltaSink;

/* After the commit, sends all of the host's deltas except DELTA_END. */
bool merge_catch_up(Merge *merge, const DeltaSink *sink, CatchUpResult *catch_up, GError **error);
