/*
 * What becomes of the changes that a sandbox has made to its copy, and what that copy needs in
 * order to be the newest version again. A merge belongs to one thread.
 *
 * Each change comes with the token of what it was made against, its base. If the workspace still
 * has that, the change is taken. If someone else has been there first, texts are merged, and
 * otherwise theirs stays and this one is put beside it. A database with its side files, or a
 * repository, is a unit: all of it is taken or put aside. A guest that lies about a token gains
 * nothing that it could not get by writing.
 *
 * An exchange can be cut after its commit, and the guest then offers its changes again with the old
 * tokens. So each exchange has an id, which its version records, and a guest names the exchanges
 * whose answers it lacks. What it offered in those is the true base.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/service/workspace/merge-versions.h"
#include "proto/delta.h"

typedef struct Merge Merge;

/* AUTHOR must outlast the merge. NOTIFY hears only of what has been committed. */
Merge *merge_new(Workspace *workspace, const Author *author, bool read_only, NoticeSink notify,
                 void *context);
void merge_free(Merge *merge);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* For the guest. It is positive. */
int64_t merge_id(const Merge *merge);

/* Takes each of the guest's deltas, and its end. SOURCE yields the contents, which are not read for
 * a forbidden write. */
bool merge_take(Merge *merge, const Delta *delta, ByteSource source, void *context, GError **error);

/*
 * Makes a version of the offers, if they change anything. It gives up once *LIMIT has passed.
 *
 * RESENT is an array of the paths beneath which the guest was asked to offer everything. If the
 * rest of a unit cannot be told from the history, its paths are added, and the commit fails. The
 * second function then says so, and a new exchange must ask for those too.
 */
bool merge_commit(Merge *merge, const char *cause, const _Atomic Deadline *limit,
                  json_object *resent, GError **error);
bool merge_needs_more(const Merge *merge);

/* The version that a copy is brought to. */
typedef struct {
    int64_t version;
    uint64_t stamp; /* by which the copy will be known */
    uint64_t state; /* as workspace_state() had it */
} CatchUpResult;

typedef struct {
    bool (*send)(const Delta *delta, void *context, GError **error);
    ByteSink write; /* the last delta's contents */
    void *context;
} DeltaSink;

/* After the commit, sends all the host's deltas but their end. */
bool merge_catch_up(Merge *merge, const DeltaSink *sink, CatchUpResult *catch_up, GError **error);
