/* Three-way merges between versions, by the rules that merge.h gives for a sandbox's changes. */
#pragma once

#include "daemon/service/workspace/revision.h"

/* A message for the user about a merge. */
typedef struct {
    const char *kind; /* "conflict", "denied" or "unsaved" */
    const char *path; /* NULL if the notice is not about one path */
    const char *copy; /* the conflict copy that holds the losing side, if there is one */
    const char *message;
} Notice;

typedef void (*NoticeSink)(const Notice *notice, void *context);

/* How a conflict is resolved. Between a folder and a file, the present side always wins. */
typedef enum {
    MERGE_PRESENT_WINS,  /* the incoming side becomes the conflict copy */
    MERGE_INCOMING_WINS, /* the present side becomes the conflict copy */
    MERGE_UNDO,          /* the present side wins; an old version has the other, so no copy */
} MergeMode;

/*
 * Applies the differences between FROM and TO to REVISION, which must have begun, and does not
 * commit. The two versions may belong to any branch whose objects the revision can read. A path
 * that the revision's key may not write is skipped with a notice. It can be called several times
 * for one revision. NOTIFY may be NULL.
 */
bool merge_versions(Revision *revision, const Version *from, const Version *to, MergeMode mode,
                    NoticeSink notify, void *context, GError **error);

/* A NoticeSink that holds notices in a JSON array until the merge is committed. */
void notices_add(const Notice *notice, void *collected);

/* Emits an event for each of the COLLECTED notices, and adds it to the array REPLY. */
void notices_report(Workspace *workspace, const Author *author, json_object *collected,
                    json_object *reply);
