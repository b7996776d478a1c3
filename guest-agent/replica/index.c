#include "guest-agent/replica/index.h"

#include "common/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define FILE_INDEX "index-1"
#define FILE_NEXT_INDEX "index.next"

static int64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000 * 1000 * 1000 + time.tv_nsec;
}

FileState file_state_of(const struct stat *status)
{
    return (FileState){status->st_ino, status->st_mode, status->st_size,
                       nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

bool file_state_equal(const FileState *a, const FileState *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

Index *index_new(void)
{
    auto_free Index *index = calloc(1, sizeof *index);

    if (!index || !(index->root = calloc(1, sizeof(Item) + 1)))
        return NULL;
    TAILQ_INIT(&index->dirty);
    TAILQ_INIT(&index->pending);
    return steal(&index);
}

static size_t bucket_of(const Item *folder, const char *name)
{
    size_t hash = (uintptr_t)folder >> 4;

    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return hash % INDEX_BUCKETS;
}

Item *index_child(Index *index, Item *folder, const char *name)
{
    size_t bucket = bucket_of(folder, name), size = strlen(name) + 1;
    Item *item;

    LIST_FOREACH (item, &index->by_name[bucket], same_name)
        if (item->parent == folder && strcmp(item->name, name) == 0)
            return item;
    if (!(item = calloc(1, sizeof *item + size)))
        return NULL;
    item->parent = folder;
    memcpy(item->name, name, size);
    LIST_INSERT_HEAD(&index->by_name[bucket], item, same_name);
    LIST_INSERT_HEAD(&folder->children, item, sibling);
    return item;
}

Item *index_at(Index *index, const char *path)
{
    auto_free char *parts = strdup(path);
    Item *item = parts ? index->root : NULL;

    for (char *rest = parts; item && rest;)
        item = index_child(index, item, strsep(&rest, "/"));
    return item;
}

Item *index_with_inode(Index *index, uint64_t inode, Item *item)
{
    item = item ? LIST_NEXT(item, same_inode) : LIST_FIRST(&index->by_inode[inode % INDEX_BUCKETS]);
    while (item && item->state.inode != inode)
        item = LIST_NEXT(item, same_inode);
    return item;
}

Item *index_next_beneath(const Item *top, Item *item)
{
    if (!LIST_EMPTY(&item->children))
        return LIST_FIRST(&item->children);
    while (item != top && item->parent && !LIST_NEXT(item, sibling))
        item = item->parent;
    return item != top && item->parent ? LIST_NEXT(item, sibling) : NULL;
}

Item *index_next(Item *item)
{
    return index_next_beneath(NULL, item);
}

bool index_path(const Item *item, char path[DELTA_MAX_PATH + 1])
{
    size_t size = 0, depth = 0;

    for (const Item *part = item; part->parent; part = part->parent, depth++)
        size += strlen(part->name) + 1;
    if (size > DELTA_MAX_PATH + 1 || depth > DELTA_MAX_DEPTH)
        return false;
    *path = '\0';
    for (char after = '\0'; item->parent; item = item->parent, after = '/') {
        size_t length = strlen(item->name);

        path[--size] = after;
        memcpy(path + (size -= length), item->name, length);
    }
    return true;
}

void index_set_state(Index *index, Item *item, FileState state)
{
    if (item->state.inode)
        LIST_REMOVE(item, same_inode);
    item->state = state;
    if (state.inode)
        LIST_INSERT_HEAD(&index->by_inode[state.inode % INDEX_BUCKETS], item, same_inode);
    index->altered = true;
}

void index_set_pending(Index *index, Item *item, bool pending)
{
    if (item->pending)
        TAILQ_REMOVE(&index->pending, item, unanswered);
    item->held = false;
    if ((item->pending = pending))
        TAILQ_INSERT_TAIL(&index->pending, item, unanswered);
    index->altered = true;
}

void index_mark_dirty(Index *index, Item *item, Dirtiness dirtiness)
{
    if (item->dirtiness == CLEAN)
        TAILQ_INSERT_TAIL(&index->dirty, item, dirty_link);
    if (item->dirtiness < dirtiness)
        item->dirtiness = dirtiness;
}

void index_mark_clean(Index *index, Item *item)
{
    if (item->dirtiness != CLEAN)
        TAILQ_REMOVE(&index->dirty, item, dirty_link);
    item->dirtiness = CLEAN;
}

void index_mark_all_dirty(Index *index)
{
    for (Item *item = index->root; item; item = index_next(item)) {
        item->watched = false;
        index_mark_dirty(index, item, MAYBE_DIRTY);
    }
}

void index_release(Index *index, Item *item)
{
    while (item != index->root && !item->token && !item->state.mode && item->dirtiness == CLEAN &&
           !item->pending && LIST_EMPTY(&item->children)) {
        auto_free Item *dropped = item;

        LIST_REMOVE(dropped, sibling);
        LIST_REMOVE(dropped, same_name);
        item = dropped->parent;
    }
}

/* The index file holds the stamp, and then for each item this struct and its path. */
typedef struct {
    uint64_t token, pending, path_length;
    FileState state;
} Stored;

static void file_close_at(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define auto_file __attribute__((cleanup(file_close_at)))

static FILE *open_file(int directory, const char *name, int flags, const char *mode)
{
    int fd = openat(directory, name, flags | O_CLOEXEC, 0600);

    return fd < 0 ? NULL : fdopen(fd, mode);
}

int index_store(Index *index, int directory)
{
    auto_file FILE *file = open_file(directory, FILE_NEXT_INDEX, O_WRONLY | O_CREAT | O_TRUNC, "w");
    char path[DELTA_MAX_PATH + 1];

    if (!file)
        return -errno;
    fwrite(&index->stamp, sizeof index->stamp, 1, file);
    for (Item *item = index->root; (item = index_next(item));) {
        if (index_path(item, path)) {
            fwrite(&(Stored){item->token, item->pending, strlen(path), item->state}, sizeof(Stored),
                   1, file);
            fputs(path, file);
        }
    }
    if (fflush(file) != 0 || ferror(file) ||
        renameat(directory, FILE_NEXT_INDEX, directory, FILE_INDEX) < 0)
        return -errno;
    index->altered = false;
    return 0;
}

void index_load(Index *index, int directory)
{
    auto_file FILE *file = open_file(directory, FILE_INDEX, O_RDONLY, "r");
    char path[DELTA_MAX_PATH + 1];
    Stored stored;

    if (file && fread(&index->stamp, sizeof index->stamp, 1, file) == 1) {
        while (fread(&stored, sizeof stored, 1, file) == 1 && stored.path_length < sizeof path &&
               fread(path, stored.path_length, 1, file) == 1) {
            path[stored.path_length] = '\0';

            Item *item = index_at(index, path);
            if (!item)
                break;
            item->token = stored.token;
            index_set_state(index, item, stored.state);
            index_set_pending(index, item, stored.pending);
        }
    }
    index_mark_all_dirty(index);
}
