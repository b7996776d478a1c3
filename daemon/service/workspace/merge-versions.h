/* Three-way merges between versions, by the rules that merge.h gives for a sandbox's changes. */
#pragma once

#include "daemon/service/workspace/revision.h"

/* Something that the user must hear of. */
typedef struct {
    const char *kind; /* "conflict", "denied" or "unsaved" */
    const char *path; /* NULL if it is about no single one */
    const char *copy; /* of a conflict, if both sides are there: where the losing one went */
    const char *message;
} Notice;

typedef void (*NoticeSink)(const Notice *notice, void *context);

/* What a true conflict comes to. Between a folder and a file, the present one always stays. */
typedef enum {
    MERGE_PRESENT_WINS,  /* the incoming side becomes the conflict's copy */
    MERGE_INCOMING_WINS, /* the present side does */
    MERGE_UNDO,          /* the present side stays, with no copy: a version has the other */
} MergeMode;

/*
 * Applies the differences between FROM and TO to the version that REVISION has begun to edit, and
 * does not commit. The two versions may be of any branch whose objects the revision can read. A
 * path that the revision's key may not write is left alone, with a notice. Calls can follow each
 * other in one revision. NOTIFY may be NULL.
 */
bool merge_versions(Revision *revision, const Version *from, const Version *to, MergeMode mode,
                    NoticeSink notify, void *context, GError **error);
