/*
 * What the files in this directory share.
 *
 * A workspace is a row and a bare repository. Version N is a commit with no parent, named by
 * refs/versions/N, whose message is a JSON object. A version exists once that file does, which is
 * written last, so a crash leaves at most some objects that nothing names. Pruning sweeps those up.
 */
#pragma once

#include "daemon/workspace/view.h"

#define FOLDER_VERSIONS "refs/versions"

enum {
    BLOCK_SIZE = 4096,                      /* the least room that an object takes */
    BYTES_BETWEEN_LOOKS = 16 * 1024 * 1024, /* at the room that others have left meanwhile */
    MAX_PATH_BYTES = 128 * 1024 * 1024,     /* of all the paths that one piece of work holds */
};

struct Workspaces {
    Store *store;
    Events *events;
    char *directory;
    char *scratch; /* emptied at each start */
    RoomLeft room_left;
    void *context;

    GMutex lock;    /* taken before a workspace's */
    GPtrArray *all; /* oldest first, with a reference to each */
    GHashTable *by_id;
};

struct Workspace {
    Workspaces *owner;
    char *id, *tenant, *name, *directory;

    GMutex writing; /* held while a version is made or the row is changed, and taken first */
    bool removed;

    GMutex lock;
    GCond changed;
    WorkspaceRow *row;
    int64_t oldest, newest; /* 1 and 0 before the first version */
    uint32_t regrants;
    _Atomic int64_t stored_bytes; /* changed while `writing`; -1 until it is first asked for */
    unsigned views;
    bool pruning; /* which needs there to be no views */
};

struct View {
    Workspace *workspace;
    const Author *author;
    Objects *objects;
    Rights *rights;
    int64_t oldest, newest;
    uint32_t regrants;
};

/* A new, empty directory that goes at the next start. The caller frees the path. */
char *workspaces_make_scratch(Workspaces *workspaces, GError **error);

/* Whether TENANT has NEEDED bytes of room now. For "", only the host's disk counts. */
bool workspaces_check_room(Workspaces *workspaces, const char *tenant, int64_t needed,
                           GError **error);

char *workspace_version_file(const Workspace *workspace, int64_t number);

/* Fails once the workspace has been removed. Needs `writing`. */
bool workspace_check_kept(const Workspace *workspace, GError **error);

/* Needs the lock. */
Rights *workspace_rights_locked(const Workspace *workspace, const Author *caller);

static inline uint64_t state_of(int64_t newest, uint32_t regrants)
{
    return (uint64_t)newest << 32 | regrants;
}

/* For a version that is known to be kept, or 0, which is empty. A failure sticks to OBJECTS. */
Version *version_load(const Workspace *workspace, Objects *objects, int64_t number);

/* As view_compare() at any depth, but it keeps only the first MOST, and sets *COUNT to that of all.
 */
GPtrArray *view_sample(View *view, const Version *before, const Version *after, const char *path,
                       int64_t most, int64_t *count, GError **error);

/* Whether the view's key may know of NODE. It may of a hidden folder that leads to something. */
bool view_shows(View *view, const char *path, const Node *node);
