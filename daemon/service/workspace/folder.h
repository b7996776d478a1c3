/*
 * A version's files, as git trees of hutch's own shape. Two things set it apart from plain git:
 *
 * - An entry's name begins with what git does not keep: "MODE,UID,GID,SIZE,TIME:NAME". So no name
 *   means anything to git, and an empty folder is an empty tree.
 * - A large folder is split, by a hash of the names, into trees called "#N". So a change rewrites a
 *   small tree, however many files lie beside it.
 *
 * A version's root may also have a tree called "@N", which is none of its files: its attachment.
 *
 * Trees are read when they are first needed. Failures stick to the Objects.
 */
#pragma once

#include "daemon/service/workspace/objects.h"

typedef enum {
    NODE_NONE,
    NODE_FILE,
    NODE_SYMLINK,
    NODE_FOLDER,
} NodeKind;

enum {
    NODE_NO_OWNER = -1 /* it belongs to the user of whichever sandbox has it */
};

/* What is at a path. */
typedef struct {
    NodeKind kind;
    uint32_t mode;
    int32_t uid, gid;
    int64_t size, modified_ns;
    git_oid id; /* of the bytes, the target or the tree; zero for a new folder */
} Node;

/* With the usual mode, no owner, and the present time. */
Node node_new(NodeKind kind);

/* "file", "symlink" or "directory", else NULL. */
const char *node_type(const Node *node);

/* The mode that plain git would give it. */
git_filemode_t node_git_mode(const Node *node);

/* Neither of these heeds the time, or what a folder holds. The token of NODE_NONE alone is 0. */
bool node_equal(const Node *a, const Node *b);
uint64_t node_token(const Node *node);

typedef struct Folder Folder;

/* What is no folder opens as an empty one. */
Folder *folder_open(Objects *objects, const Node *node);
void folder_close(Folder *folder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_close)

/* In these, PATH is clean and not empty. No symlink is followed. */
Node folder_get(Folder *root, const char *path);
bool folder_holds_anything(Folder *root, const char *path);

/* The folder above PATH must exist. A folder that is set over a folder keeps its contents. */
void folder_set(Folder *root, const char *path, Node node);

/* Writes the trees that have changed. */
git_oid folder_write(Folder *root);

/* The attachment lasts until the root is next opened and changed. LABEL is not 0. */
void folder_attach(Folder *root, uint64_t label, git_oid tree);

/* Returns its label and sets *ATTACHED to a folder, or returns 0. */
uint64_t folder_attachment(Objects *objects, const Node *root, Node *attached);

/* Whether two folders may differ at or beneath PATH. It reads no tree that they share. */
bool folder_may_differ_at(Objects *objects, const Node *before, const Node *after,
                          const char *path);

typedef struct {
    char *name;
    Node before, after;
} Difference;

/* An array that owns its Differences, and one way to fill it. That copies NAME. */
GPtrArray *differences_new(void);
void differences_add(GPtrArray *differences, const char *name, Node before, Node after);
void differences_sort(GPtrArray *differences);

/* The names at which two folders differ, in order. What is no folder counts as an empty one. */
GPtrArray *folder_compare(Objects *objects, const Node *before, const Node *after);

/* Adds a tree and all beneath it to a set from objects_new_set(). */
void folder_mark(Objects *objects, const git_oid *id, GHashTable *marked);
