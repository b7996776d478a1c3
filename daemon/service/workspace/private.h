/*
 * What the files in this directory share.
 *
 * A workspace is a row and a bare repository. Version N is a commit with no parent, named by
 * refs/versions/N, whose message is a JSON object. A version exists once that file does, which is
 * written last, so a crash leaves at most some objects that nothing names. Pruning sweeps those up.
 * A pruned version that a snapshot still needs is "retained": its file has another name, under
 * which no caller finds it.
 */
#pragma once

#include "daemon/service/workspace/view.h"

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
    ListUsers list_users;
    void *context;

    GMutex lock;    /* taken before a workspace's */
    GPtrArray *all; /* oldest first, with a reference to each */
    GHashTable *by_id;
};

/* A version, named in a way that outlasts its file. */
typedef struct {
    int64_t number;
    git_oid commit;
} Point;

enum {
    NEVER_KEPT = -1
};

/* What sets a branch apart. For main, all is zero. */
typedef struct {
    char *id, *tenant;
    char *parent_sandbox, *parent_branch; /* the latter is NULL for main */
    int64_t created_at;
    uint32_t salt; /* tells its stamps from those of other branches */
    Point start;
    Point kept; /* the last of its versions that main has been given. Changed with both locks */
} Branch;

/* Main, or a branch. The locks are main's. */
struct Workspace {
    Workspaces *owner;
    Workspace *main;                      /* of which a branch holds a reference */
    char *id, *tenant, *name, *directory; /* which a branch borrows */
    char *versions;                       /* the folder */
    Branch branch;

    bool removed;           /* changed with both locks */
    int64_t oldest, newest; /* 1 and 0 before the first version */
    unsigned claims;        /* main's include those on its branches */
    int64_t claimed_at;     /* the newest version when the first of those was made */

    /* Only main has the rest. */

    GMutex writing; /* held while a version is made or the row is changed, and taken first */
    GMutex lock;
    GCond changed;
    WorkspaceRow *row;
    uint32_t regrants;
    _Atomic int64_t stored_bytes; /* changed while `writing`; -1 until it is first asked for */
    unsigned views;
    bool pruning;         /* which needs there to be no views */
    bool removing;        /* which needs there to be no claims */
    GHashTable *branches; /* by id, with a reference to each */
    unsigned sweep_at;    /* so many branches */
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

/* Whether TENANT has NEEDED bytes of room now: see RoomLeft. For "", only the host's disk counts.
 */
bool workspaces_check_room(Workspaces *workspaces, const char *tenant, const char *sandbox,
                           int64_t needed, GError **error);

/* Fails once the workspace or the branch has been removed. Needs either lock. */
bool workspace_check_kept(const Workspace *workspace, GError **error);

/* Needs the lock. */
Rights *workspace_rights_locked(const Workspace *workspace, const Author *caller);

static inline uint64_t state_of(int64_t newest, uint32_t regrants)
{
    return (uint64_t)newest << 32 | regrants;
}

/* As view_compare() at any depth, but it keeps only the first MOST, and sets *COUNT to that of all.
 */
GPtrArray *view_sample(View *view, const Version *before, const Version *after, const char *path,
                       int64_t most, int64_t *count, GError **error);

/* Whether the view's key may know of NODE. It may of a hidden folder that leads to something. */
bool view_shows(View *view, const char *path, const Node *node);

/* versions.c */

char *workspace_version_file(const Workspace *workspace, int64_t number);
char *workspace_retained_file(const Workspace *workspace, int64_t number);

/* Sets `oldest` and `newest`. */
void workspace_find_versions(Workspace *workspace);

/* Their numbers, as int64_t, newest first. */
GArray *workspace_list_retained(const Workspace *workspace);

/* Retained ones do, and so does version 0, which is empty. */
bool version_exists(const Workspace *workspace, int64_t number);

/* For a version that exists. A failure sticks to OBJECTS. */
Version *version_load(const Workspace *workspace, Objects *objects, int64_t number);
Version *version_load_point(Objects *objects, Point point);

/* NULL past the last, and for a version with one author. */
json_object *record_candidate(json_object *record, size_t index);

/* BRANCH is the id of the one that has VERSION. */
bool version_is_after(const Version *version, const char *branch, const SnapshotPoint *moment);

/* branches.c */

bool branches_load(Workspace *main, GError **error);
void branch_clear(Branch *branch);

/* NULL if that is main, or has been pruned. Needs the lock. */
Workspace *branch_parent(const Workspace *branch);

/* A reference, or NULL. A guest chooses SALT, so another tenant's branch is not found. */
Workspace *branches_find_salt(Workspace *workspace, const Author *caller, uint32_t salt);

/* These three need `writing`. The folder is for the branch's versions. */
bool branch_store(const Workspace *workspace, GError **error);
bool branch_make_folder(const Workspace *branch, GError **error);
bool branches_remove(Workspace *main, const GPtrArray *branches, GError **error);

/* keep.c */

/* At the start: notes a keeping that a crash left unrecorded in its branch. */
void keep_recover(Workspace *main);

/* prune.c */

/* Removes the branches that have no version of their own, and that nothing needs. */
void prune_unchanged_branches(Workspace *main);
