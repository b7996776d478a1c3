/*
 * What the files in this directory share.
 *
 * A workspace is a row and a bare repository. Version N is a commit with no parent, named by
 * refs/versions/N, whose message is a JSON object. That file is written last, and the version
 * exists once the file does. So a crash leaves at most some unreferenced objects, which pruning
 * removes. A pruned version that a snapshot still needs is "retained": its file is renamed, so that
 * users no longer find it.
 */
#pragma once

#include "daemon/service/workspace/view.h"

#define FOLDER_VERSIONS "refs/versions"

enum {
    BLOCK_SIZE = 4096,                    /* the least disk space that an object takes */
    SPACE_CHECK_BYTES = 16 * 1024 * 1024, /* between two checks of free space */
    MAX_PATH_BYTES = 128 * 1024 * 1024,   /* of all paths that one operation holds */
};

struct Workspaces {
    Store *store;
    Events *events;
    char *directory;
    char *scratch; /* emptied at each start */
    FreeSpaceFn free_space;
    ListUsers list_users;
    void *context;

    GMutex lock;    /* taken before a workspace's */
    GPtrArray *all; /* oldest first, with a reference to each */
    GHashTable *by_id;
};

/* Identifies a version, even after its file has been pruned. */
typedef struct {
    int64_t number;
    git_oid commit;
} VersionRef;

enum {
    NEVER_KEPT = -1
};

/* The members that are specific to a branch. They are all zero for main. */
typedef struct {
    char *id, *tenant;
    char *parent_sandbox, *parent_branch; /* the latter is NULL for main */
    int64_t created_at;
    uint32_t salt; /* makes its stamps differ from those of other branches */
    VersionRef start;
    VersionRef kept; /* its last version that was merged into main; changed with both locks */
} Branch;

/* Main, or a branch. A branch uses main's locks. */
struct Workspace {
    Workspaces *owner;
    Workspace *main;                      /* a branch holds a reference to it */
    char *id, *tenant, *name, *directory; /* a branch borrows these from main */
    char *versions;                       /* the folder of version files */
    Branch branch;

    bool removed;           /* changed with both locks */
    int64_t oldest, newest; /* 1 and 0 before the first version */
    unsigned pins;          /* main's count includes the pins on its branches */
    int64_t pinned_at;      /* the newest version when the first of those pins was taken */

    /* Only main has the remaining members. */

    GMutex write_lock; /* held while a version or the row is written; taken before `lock` */
    GMutex lock;
    GCond changed;
    WorkspaceRow *row;
    uint32_t grant_changes;
    _Atomic int64_t stored_bytes; /* changed under `write_lock`; -1 until first used */
    unsigned views;
    bool pruning;         /* only while there are no views */
    bool removing;        /* only while there are no pins */
    GHashTable *branches; /* by id, with a reference to each */
    unsigned sweep_at;    /* the number of branches that triggers the next sweep */
};

struct View {
    Workspace *workspace;
    const Author *author;
    Objects *objects;
    Rights *rights;
    int64_t oldest, newest;
    uint32_t grant_changes;
};

/* Creates an empty directory, which is removed at the next start. The caller frees the path. */
char *workspaces_make_scratch(Workspaces *workspaces, GError **error);

/* Checks that TENANT has NEEDED bytes of space now: see FreeSpaceFn. For "", only the host's disk
 * counts. */
bool workspaces_check_room(Workspaces *workspaces, const char *tenant, const char *sandbox,
                           int64_t needed, GError **error);

/* Fails once the workspace or the branch has been removed. Needs either lock. */
bool workspace_check_exists(const Workspace *workspace, GError **error);

/* Needs the lock. */
Rights *workspace_rights_locked(const Workspace *workspace, const Author *caller);

static inline uint64_t state_of(int64_t newest, uint32_t grant_changes)
{
    return (uint64_t)newest << 32 | grant_changes;
}

/* As view_compare() at any depth, but returns only the first MOST differences, and sets *COUNT to
 * the total. */
GPtrArray *view_sample(View *view, const Version *before, const Version *after, const char *path,
                       int64_t most, int64_t *count, GError **error);

/* Whether the view's key may see NODE. A hidden folder is visible if it contains something
 * visible. */
bool view_shows(View *view, const char *path, const Node *node);

/* versions.c */

char *workspace_version_file(const Workspace *workspace, int64_t number);
char *workspace_retained_file(const Workspace *workspace, int64_t number);

/* Sets `oldest` and `newest`. */
void workspace_find_versions(Workspace *workspace);

/* Returns the numbers of the retained versions, as int64_t, newest first. */
GArray *workspace_list_retained(const Workspace *workspace);

/* Retained versions exist, and so does version 0, which is empty. */
bool version_exists(const Workspace *workspace, int64_t number);

/* The version must exist. A failure is recorded in OBJECTS. */
Version *version_load(const Workspace *workspace, Objects *objects, int64_t number);
Version *version_load_ref(Objects *objects, VersionRef ref);

/* Returns one of a version's possible authors. Returns NULL past the last, and if the version has a
 * single author. */
json_object *record_candidate(json_object *record, size_t index);

/* BRANCH is the id of the branch that VERSION belongs to. */
bool version_is_after(const Version *version, const char *branch, const SnapshotPoint *point);

/* branches.c */

bool branches_load(Workspace *main, GError **error);
void branch_clear(Branch *branch);

/* Returns NULL if the parent is main or has been pruned. Needs the lock. */
Workspace *branch_parent(const Workspace *branch);

/* Returns a reference, or NULL. A guest chooses SALT, so another tenant's branch is never
 * returned. */
Workspace *branches_find_salt(Workspace *workspace, const Author *caller, uint32_t salt);

/* These three need `write_lock`. The folder holds the branch's versions. */
bool branch_store(const Workspace *workspace, GError **error);
bool branch_make_folder(const Workspace *branch, GError **error);
bool branches_remove(Workspace *main, const GPtrArray *branches, GError **error);

/* keep.c */

/* Called at startup. If a crash came between a merge into main and its record in the branch, writes
 * that record. */
void keep_recover(Workspace *main);

/* prune.c */

/* Removes the branches that have no version of their own, and that nothing needs. */
void prune_unchanged_branches(Workspace *main);
