/*
 * The index records, for each path in the guest's copy of a workspace, its state at the last
 * exchange with the host and the host's token for it. An index has no lock of its own.
 */
#pragma once

#include "proto/delta.h"

#include <sys/queue.h>
#include <sys/stat.h>

/* Enough of a file's status to detect a change. It is all zeros for a missing file. */
typedef struct {
    uint64_t inode, mode;
    int64_t size, modified_ns, changed_ns;
} FileState;

FileState file_state_of(const struct stat *status);
bool file_state_equal(const FileState *a, const FileState *b);

typedef enum {
    CLEAN,
    MAYBE_DIRTY, /* changed if its FileState differs */
    DIRTY,       /* changed, whatever its FileState */
} Dirtiness;

typedef struct Item Item;

struct Item {
    Item *parent;
    LIST_HEAD(, Item) children;
    LIST_ENTRY(Item) sibling, same_name, same_inode;
    TAILQ_ENTRY(Item) dirty_link; /* unless it is CLEAN */
    TAILQ_ENTRY(Item) unanswered; /* while it is pending */
    uint64_t token;               /* 0 while the host has nothing here */
    FileState state;
    Dirtiness dirtiness;
    bool pending; /* the host has not answered for this path yet */
    bool held;    /* pending only because it, or the rest of its unit, was in use */
    bool is_racy; /* it may have changed since it was sent, with the same FileState */
    bool watched; /* a folder whose changes the kernel reports */
    bool named;   /* by the current run of deltas */
    char name[];
};

enum {
    INDEX_BUCKETS = 16384
};

typedef struct {
    Item *root;
    uint64_t stamp; /* identifies the host's version that the tokens match, or 0 */
    bool altered;   /* since it was stored */
    TAILQ_HEAD(, Item) dirty, pending;
    LIST_HEAD(, Item) by_name[INDEX_BUCKETS], by_inode[INDEX_BUCKETS];
} Index;

/* These create what is missing, and return NULL if out of memory. An index is never freed. */
Index *index_new(void);
Item *index_child(Index *index, Item *folder, const char *name);
Item *index_at(Index *index, const char *path);

/* The next item with that inode after ITEM, which may be NULL. */
Item *index_with_inode(Index *index, uint64_t inode, Item *item);

/* The item after ITEM in a walk from the root, or from TOP. A folder precedes what it holds. */
Item *index_next(Item *item);
Item *index_next_beneath(const Item *top, Item *item);

/* Returns false if the path is past the limits of a delta. The root's is empty. */
bool index_path(const Item *item, char path[DELTA_MAX_PATH + 1]);

void index_set_state(Index *index, Item *item, FileState state);
void index_set_pending(Index *index, Item *item, bool pending);

/* Marking an item dirty queues it for the next exchange. Its level is never lowered, except to
 * CLEAN. */
void index_mark_dirty(Index *index, Item *item, Dirtiness dirtiness);
void index_mark_clean(Index *index, Item *item);
void index_mark_all_dirty(Index *index);

/* Frees ITEM if it holds no information, and then likewise its parent folders. */
void index_release(Index *index, Item *item);

/* The index is stored for a cold boot. All loaded items are marked MAYBE_DIRTY. */
int index_store(Index *index, int directory);
void index_load(Index *index, int directory);
