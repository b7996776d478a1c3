/*
 * A version's files are stored as git trees in hutch's own format, which differs from plain git in
 * two ways:
 *
 * - An entry's name begins with what git does not keep: "MODE,UID,GID,SIZE,TIME:NAME". So no name
 *   means anything to git, and an empty folder is an empty tree.
 * - A large folder is split, by a hash of the names, into trees called "#N". So a change rewrites a
 *   small tree, however many files lie beside it.
 *
 * A version's root may also have an attachment, which is a tree called "@N" and not one of its
 * files.
 *
 * Trees are read on demand. Failures are recorded in the Objects: see objects_check().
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

/* The file, symlink or folder at a path. */
typedef struct {
    NodeKind kind;
    uint32_t mode;
    int32_t uid, gid;
    int64_t size, modified_ns;
    git_oid id; /* of the bytes, the target or the tree; zero for a new folder */
} Node;

/* Returns a node with the default mode, no owner, and the current time. */
Node node_new(NodeKind kind);

/* "file", "symlink" or "directory", else NULL. */
const char *node_type(const Node *node);

/* The mode that plain git would give it. */
git_filemode_t node_git_mode(const Node *node);

/* Both ignore the modification time and a folder's contents. Only NODE_NONE has the token 0. */
bool node_equal(const Node *a, const Node *b);
uint64_t node_token(const Node *node);

typedef struct Folder Folder;

/* A node that is not a folder opens as an empty folder. */
Folder *folder_open(Objects *objects, const Node *node);
void folder_close(Folder *folder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_close)

/* In these, PATH is clean and not empty. No symlink is followed. */
Node folder_get(Folder *root, const char *path);
bool folder_holds_anything(Folder *root, const char *path);

/* The parent folder of PATH must exist. Setting a folder over a folder keeps its contents. */
void folder_set(Folder *root, const char *path, Node node);

/* Writes the trees that have changed. */
git_oid folder_write(Folder *root);

/* The attachment lasts until the root is next opened and changed. LABEL must not be 0. */
void folder_attach(Folder *root, uint64_t label, git_oid tree);

/* Returns the attachment's label and sets *ATTACHED to its folder. Returns 0 if there is none. */
uint64_t folder_attachment(Objects *objects, const Node *root, Node *attached);

/* Whether two folders may differ at or beneath PATH. It reads no tree that they share. */
bool folder_may_differ_at(Objects *objects, const Node *before, const Node *after,
                          const char *path);

typedef struct {
    char *name;
    Node before, after;
} Difference;

/* An array that owns its Differences. differences_add() copies NAME. */
GPtrArray *differences_new(void);
void differences_add(GPtrArray *differences, const char *name, Node before, Node after);
void differences_sort(GPtrArray *differences);

/* Returns the entries that differ between two folders, sorted by name. A node that is not a folder
 * counts as an empty folder. */
GPtrArray *folder_compare(Objects *objects, const Node *before, const Node *after);

/* Adds a tree and all beneath it to a set from objects_new_set(). */
void folder_mark(Objects *objects, const git_oid *id, GHashTable *marked);
