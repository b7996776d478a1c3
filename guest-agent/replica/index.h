/*
 * What the agent remembers of each path in its copy of a workspace: how it looked when it was last
 * exchanged with the host, and the host's token for it. An index has no lock of its own.
 */
#pragma once

#include "proto/delta.h"

#include <sys/queue.h>
#include <sys/stat.h>

/* Enough to tell that a file has changed. All zeros for one that is not there. */
typedef struct {
    uint64_t inode, mode;
    int64_t size, modified_ns, changed_ns;
} Look;

Look look_of(const struct stat *status);
bool look_equal(const Look *a, const Look *b);

typedef enum {
    TRUSTED,
    DOUBTED, /* changed, if it looks different */
    TOUCHED, /* changed, however it looks */
} Trust;

typedef struct Item Item;

struct Item {
    Item *parent;
    LIST_HEAD(, Item) children;
    LIST_ENTRY(Item) sibling, same_name, same_inode;
    TAILQ_ENTRY(Item) suspect;    /* unless it is trusted */
    TAILQ_ENTRY(Item) unanswered; /* while it is owed */
    uint64_t token;               /* 0 while the host has nothing here */
    Look look;
    Trust trust;
    bool owed;    /* the host has yet to say what belongs here */
    bool held;    /* owed only because it, or the rest of its unit, was in use */
    bool is_racy; /* it may have changed since it was sent, and still look the same */
    bool watched; /* a folder whose changes the kernel reports */
    bool named;   /* by the run of deltas under way */
    char name[];
};

enum {
    INDEX_BUCKETS = 16384
};

typedef struct {
    Item *root;
    uint64_t stamp; /* the host's word for the version that the tokens amount to, or 0 */
    bool altered;   /* since it was stored */
    TAILQ_HEAD(, Item) suspects, owed;
    LIST_HEAD(, Item) by_name[INDEX_BUCKETS], by_inode[INDEX_BUCKETS];
} Index;

/* These make what is missing, and return NULL without memory. An index lasts for ever. */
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

void index_set_look(Index *index, Item *item, Look look);
void index_set_owed(Index *index, Item *item, bool owed);

/* Lowers the trust in ITEM, and restores it. */
void index_suspect(Index *index, Item *item, Trust trust);
void index_acquit(Index *index, Item *item);
void index_suspect_all(Index *index);

/* Frees ITEM if nothing is left to remember of it, and then likewise the folders above it. */
void index_release(Index *index, Item *item);

/* For a boot from the disk alone. What is loaded is all under suspicion. */
int index_store(Index *index, int directory);
void index_load(Index *index, int directory);
