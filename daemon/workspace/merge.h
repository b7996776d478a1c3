/*
 * What becomes of the changes that a sandbox has made to its copy, and what that copy needs in
 * order to be the newest version again. A merge belongs to one thread.
 *
 * Each change comes with the token of what it was made against. If the workspace still has that,
 * the change is taken. If not, someone else has been there first: theirs stays, and this one is put
 * beside it. A guest that lies about a token gains nothing that it could not get by writing.
 */
#pragma once

#include "daemon/workspace/view.h"
#include "proto/deadline.h"

typedef struct Merge Merge;

/* Something that the sandbox's user must hear of. */
typedef struct {
    const char *kind; /* "conflict", "denied" or "unsaved" */
    const char *path; /* NULL if it is about no single one */
    const char *copy; /* of a conflict, if both sides are files: where this sandbox's went */
    const char *message;
} Notice;

typedef void (*NoticeSink)(const Notice *notice, void *context);

/* AUTHOR must outlast the merge. */
Merge *merge_new(Workspace *workspace, const Author *author, bool read_only, NoticeSink notify,
                 void *context);
void merge_free(Merge *merge);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* Says that PATH now has NODE, whose contents SOURCE yields. It is not read for a forbidden write.
 */
bool merge_offer(Merge *merge, const char *path, Node node, uint64_t token, ByteSource source,
                 void *context, GError **error);

/* Makes a version of the offers, if they change anything. It gives up once *LIMIT has passed. */
bool merge_commit(Merge *merge, const char *cause, const _Atomic Deadline *limit, GError **error);

/* The way from a copy to the newest version. */
typedef struct {
    int64_t version;
    uint64_t stamp; /* by which the copy will be known */
    uint64_t state; /* as workspace_state() had it */
    bool is_whole;  /* the copy's stamp meant nothing, so every path is here */

    /* Differences in order, from what was offered, if anything was, to what belongs there. */
    GPtrArray *steps;
} CatchUp;

/* After the commit. The result is the merge's. */
const CatchUp *merge_catch_up(Merge *merge, uint64_t stamp, GError **error);

/* For the contents of those steps. */
View *merge_view(Merge *merge);
