#include "daemon/service/workspace/folder.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_UNSHARDED = 512,
    SHARD_BITS = 6,
    SHARDS = 1 << SHARD_BITS,
    MAX_SHARD_LEVEL = 4,
};

typedef struct {
    Node node;
    Folder *inside; /* set once the folder has been opened */
} Member;

/* A whole folder, or a shard of one. Once loaded, it has members or shards, never both. */
struct Folder {
    Objects *objects;
    git_oid id;
    unsigned level; /* the depth of sharding */
    bool altered;
    GHashTable *members; /* by name */
    Folder **shards;
    uint64_t label; /* of the attachment that is to be written, or 0 */
    git_oid attached;
};

static const struct {
    const char *type;
    git_filemode_t git_mode;
    uint32_t usual_mode;
} kinds[] = {
    [NODE_FILE] = {"file", GIT_FILEMODE_BLOB, 0644},
    [NODE_SYMLINK] = {"symlink", GIT_FILEMODE_LINK, 0777},
    [NODE_FOLDER] = {"directory", GIT_FILEMODE_TREE, 0755},
};

Node node_new(NodeKind kind)
{
    return (Node){kind, kinds[kind].usual_mode, NODE_NO_OWNER, NODE_NO_OWNER,
                  .modified_ns = g_get_real_time() * 1000};
}

const char *node_type(const Node *node)
{
    return kinds[node->kind].type;
}

git_filemode_t node_git_mode(const Node *node)
{
    return node->kind == NODE_FILE && node->mode & 0100 ? GIT_FILEMODE_BLOB_EXECUTABLE
                                                        : kinds[node->kind].git_mode;
}

bool node_equal(const Node *a, const Node *b)
{
    return a->kind == b->kind &&
           (a->kind == NODE_NONE || (a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
                                     (a->kind == NODE_FOLDER || git_oid_equal(&a->id, &b->id))));
}

/* FNV-1a. Stored trees and guests' tokens depend on it. */
static uint64_t hash_bytes(const void *data, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (const uint8_t *byte = data; length-- > 0; byte++)
        hash = (hash ^ *byte) * 0x100000001b3;
    return hash;
}

uint64_t node_token(const Node *node)
{
    uint32_t fields[4 + GIT_OID_RAWSZ / 4] = {node->kind, node->mode, node->uid, node->gid};
    git_oid id = node->kind == NODE_FOLDER ? (git_oid){0} : node->id;

    memcpy(fields + 4, &id, GIT_OID_RAWSZ);
    return node->kind == NODE_NONE ? 0 : hash_bytes(fields, sizeof fields) | 1;
}

static Folder *folder_new(Objects *objects, git_oid id, unsigned level)
{
    return g_memdup2(&(Folder){objects, id, level, .altered = false}, sizeof(Folder));
}

Folder *folder_open(Objects *objects, const Node *node)
{
    return folder_new(objects, node->kind == NODE_FOLDER ? node->id : (git_oid){0}, 0);
}

void folder_close(Folder *folder)
{
    for (int i = 0; folder->shards && i < SHARDS; i++)
        folder_close(folder->shards[i]);
    g_clear_pointer(&folder->members, g_hash_table_unref);
    g_free(folder->shards);
    g_free(folder);
}

static void member_free(void *member)
{
    g_clear_pointer(&((Member *)member)->inside, folder_close);
    g_free(member);
}

static void make_shards(Folder *folder)
{
    folder->shards = g_new(Folder *, SHARDS);
    for (int i = 0; i < SHARDS; i++)
        folder->shards[i] = folder_new(folder->objects, (git_oid){0}, folder->level + 1);
}

/* Parses a number, and skips the separator after it. */
static int64_t read_number(const char **text, unsigned base)
{
    char *end;
    int64_t number = g_ascii_strtoll(*text, &end, base);

    *text = end + (*end != '\0');
    return number;
}

static void load_entry(Folder *folder, const git_tree_entry *entry)
{
    const char *name = git_tree_entry_name(entry);
    Node node = {.kind = NODE_FOLDER, .id = *git_tree_entry_id(entry)};

    if (*name == '@')
        return;
    if (*name == '#') {
        if (!folder->shards)
            make_shards(folder);
        folder->shards[g_ascii_strtoull(name + 1, NULL, 10) % SHARDS]->id = node.id;
        return;
    }
    while (node.kind > NODE_FILE && kinds[node.kind].git_mode != git_tree_entry_filemode(entry))
        node.kind--;
    node.mode = read_number(&name, 8);
    node.uid = read_number(&name, 10);
    node.gid = read_number(&name, 10);
    node.size = read_number(&name, 10);
    node.modified_ns = read_number(&name, 10);
    g_hash_table_insert(folder->members, g_strdup(name),
                        g_memdup2(&(Member){node, NULL}, sizeof(Member)));
}

static git_tree *read_tree(Objects *objects, const git_oid *id)
{
    git_tree *tree = NULL;

    if (!git_oid_is_zero(id))
        objects_note(objects, git_tree_lookup(&tree, objects_repository(objects), id));
    return tree;
}

static Folder *load(Folder *folder)
{
    if (folder->members)
        return folder;

    g_autoptr(git_tree) tree = read_tree(folder->objects, &folder->id);
    folder->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, member_free);
    for (size_t i = 0; tree && i < git_tree_entrycount(tree); i++)
        load_entry(folder, git_tree_entry_byindex(tree, i));
    return folder;
}

static Folder *next_shard(const Folder *folder, const char *name)
{
    uint64_t hash = hash_bytes(name, strlen(name));

    return folder->shards[((hash ^ hash >> 32) >> folder->level * SHARD_BITS) % SHARDS];
}

/* The shard of FOLDER in which NAME belongs. */
static Folder *shard_for(Folder *folder, const char *name, bool alters)
{
    for (;; folder = next_shard(folder, name)) {
        folder->altered |= alters;
        if (!load(folder)->shards)
            return folder;
    }
}

static Folder *enter(Objects *objects, Member *member)
{
    if (member && !member->inside && member->node.kind == NODE_FOLDER)
        member->inside = folder_open(objects, &member->node);
    return member ? member->inside : NULL;
}

/* Returns the shard for the last component of PATH, or NULL if a parent folder is missing. */
static Folder *reach(Folder *folder, const char *path, bool alters)
{
    for (const char *slash; folder && (slash = strchr(path, '/')); path = slash + 1) {
        g_autofree char *name = g_strndup(path, slash - path);

        folder = enter(folder->objects,
                       g_hash_table_lookup(shard_for(folder, name, alters)->members, name));
    }
    return folder ? shard_for(folder, path, alters) : NULL;
}

static Member *find(Folder *root, const char *path)
{
    Folder *shard = reach(root, path, false);

    return shard ? g_hash_table_lookup(shard->members, basename(path)) : NULL;
}

Node folder_get(Folder *root, const char *path)
{
    const Member *member = find(root, path);

    return member ? member->node : (Node){0};
}

/* No empty shard is ever written. */
static bool is_empty(Folder *folder)
{
    if (folder->level > 0 && !folder->altered)
        return git_oid_is_zero(&folder->id);
    for (int i = 0; load(folder)->shards && i < SHARDS; i++)
        if (!is_empty(folder->shards[i]))
            return false;
    return g_hash_table_size(folder->members) == 0;
}

bool folder_holds_anything(Folder *root, const char *path)
{
    Folder *folder = enter(root->objects, find(root, path));

    return folder && !is_empty(folder);
}

void folder_set(Folder *root, const char *path, Node node)
{
    Folder *shard = reach(root, path, true);
    Member *member = shard ? g_hash_table_lookup(shard->members, basename(path)) : NULL;

    if (node.kind == NODE_FOLDER)
        node.id = member && member->node.kind == NODE_FOLDER ? member->node.id : (git_oid){0};
    if (member && member->node.kind == node.kind)
        member->node = node;
    else if (shard && node.kind == NODE_NONE)
        g_hash_table_remove(shard->members, basename(path));
    else if (shard)
        g_hash_table_insert(shard->members, g_strdup(basename(path)),
                            g_memdup2(&(Member){node, NULL}, sizeof(Member)));
}

static gboolean move_to_shard(void *name, void *member, void *folder)
{
    g_hash_table_insert(shard_for(folder, name, true)->members, name, member);
    return TRUE;
}

static void add_members(Folder *folder, git_treebuilder *builder)
{
    GHashTableIter next;
    Member *member;
    const char *name;

    g_hash_table_iter_init(&next, folder->members);
    while (g_hash_table_iter_next(&next, (void **)&name, (void **)&member)) {
        Node *node = &member->node;
        g_autofree char *label =
            g_strdup_printf("%o,%d,%d,%" PRId64 ",%" PRId64 ":%s", node->mode, node->uid, node->gid,
                            node->size, node->modified_ns, name);

        if (node->kind == NODE_FOLDER && (member->inside || git_oid_is_zero(&node->id)))
            node->id = folder_write(enter(folder->objects, member));
        objects_note(folder->objects, git_treebuilder_insert(NULL, builder, label, &node->id,
                                                             kinds[node->kind].git_mode));
    }
}

static void add_shards(Folder *folder, git_treebuilder *builder)
{
    for (int i = 0; folder->shards && i < SHARDS; i++) {
        if (is_empty(folder->shards[i]))
            continue;

        git_oid id = folder_write(folder->shards[i]);
        g_autofree char *label = g_strdup_printf("#%d", i);
        objects_note(folder->objects,
                     git_treebuilder_insert(NULL, builder, label, &id, GIT_FILEMODE_TREE));
    }
}

static void add_attachment(Folder *root, git_treebuilder *builder)
{
    g_autofree char *name = root->label ? g_strdup_printf("@%" PRIu64, root->label) : NULL;

    if (name)
        objects_note(root->objects, git_treebuilder_insert(NULL, builder, name, &root->attached,
                                                           GIT_FILEMODE_TREE));
}

git_oid folder_write(Folder *root)
{
    g_autoptr(git_treebuilder) builder = NULL;
    Objects *objects = root->objects;

    if ((!root->altered && !git_oid_is_zero(&root->id)) ||
        !objects_note(objects, git_treebuilder_new(&builder, objects_repository(objects), NULL)))
        return root->id;
    if (g_hash_table_size(load(root)->members) > MAX_UNSHARDED && root->level < MAX_SHARD_LEVEL) {
        make_shards(root);
        g_hash_table_foreach_steal(root->members, move_to_shard, root);
    }
    add_members(root, builder);
    add_shards(root, builder);
    add_attachment(root, builder);
    objects_note(objects, git_treebuilder_write(&root->id, builder));
    root->altered = false;
    return root->id;
}

void folder_attach(Folder *root, uint64_t label, git_oid tree)
{
    root->label = label;
    root->attached = tree;
    root->altered = true;
}

/* "@" sorts after "#" and the digits. */
uint64_t folder_attachment(Objects *objects, const Node *root, Node *attached)
{
    g_autoptr(git_tree) tree = read_tree(objects, &root->id);
    size_t count = tree ? git_tree_entrycount(tree) : 0;
    const git_tree_entry *last = count ? git_tree_entry_byindex(tree, count - 1) : NULL;

    if (!last || *git_tree_entry_name(last) != '@')
        return 0;
    *attached = (Node){.kind = NODE_FOLDER, .id = *git_tree_entry_id(last)};
    return g_ascii_strtoull(git_tree_entry_name(last) + 1, NULL, 10);
}

static bool may_differ_at(Folder *before, Folder *after, const char *path)
{
    size_t length = strcspn(path, "/");
    g_autofree char *name = g_strndup(path, length);

    while (!git_oid_equal(&before->id, &after->id) && load(before)->shards && load(after)->shards) {
        before = next_shard(before, name);
        after = next_shard(after, name);
    }
    if (git_oid_equal(&before->id, &after->id))
        return false;

    Node first = folder_get(before, name), second = folder_get(after, name);
    if (path[length])
        return folder_may_differ_at(before->objects, &first, &second, path + length + 1);
    return !node_equal(&first, &second) || !git_oid_equal(&first.id, &second.id);
}

bool folder_may_differ_at(Objects *objects, const Node *before, const Node *after, const char *path)
{
    g_autoptr(Folder) first = folder_open(objects, before), second = folder_open(objects, after);

    return may_differ_at(first, second, path);
}

static void difference_free(void *difference)
{
    g_free(((Difference *)difference)->name);
    g_free(difference);
}

GPtrArray *differences_new(void)
{
    return g_ptr_array_new_with_free_func(difference_free);
}

void differences_add(GPtrArray *differences, const char *name, Node before, Node after)
{
    Difference difference = {g_strdup(name), before, after};

    g_ptr_array_add(differences, g_memdup2(&difference, sizeof difference));
}

/* Adds each member of FOLDER that is missing or different in OTHER. */
static void gather(Folder *folder, Folder *other, bool is_after, GPtrArray *found)
{
    GHashTableIter next;
    const Member *member;
    const char *name;

    for (int i = 0; load(folder)->shards && i < SHARDS; i++)
        gather(folder->shards[i], other, is_after, found);
    g_hash_table_iter_init(&next, folder->members);
    while (g_hash_table_iter_next(&next, (void **)&name, (void **)&member)) {
        Node own = member->node, theirs = folder_get(other, name);

        if (is_after && !(node_equal(&own, &theirs) && git_oid_equal(&own.id, &theirs.id)))
            differences_add(found, name, theirs, own);
        else if (!is_after && theirs.kind == NODE_NONE)
            differences_add(found, name, own, theirs);
    }
}

static void compare(Folder *before, Folder *after, GPtrArray *found)
{
    if (git_oid_equal(&before->id, &after->id))
        return;
    if (load(before)->shards && load(after)->shards) {
        for (int i = 0; i < SHARDS; i++)
            compare(before->shards[i], after->shards[i], found);
    } else {
        gather(before, after, false, found);
        gather(after, before, true, found);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(Difference *const *)a)->name, (*(Difference *const *)b)->name);
}

void differences_sort(GPtrArray *differences)
{
    g_ptr_array_sort(differences, compare_names);
}

GPtrArray *folder_compare(Objects *objects, const Node *before, const Node *after)
{
    g_autoptr(Folder) first = folder_open(objects, before), second = folder_open(objects, after);
    GPtrArray *found = differences_new();

    compare(first, second, found);
    differences_sort(found);
    return found;
}

void folder_mark(Objects *objects, const git_oid *id, GHashTable *marked)
{
    if (!g_hash_table_add(marked, g_memdup2(id, sizeof *id)))
        return;

    g_autoptr(git_tree) tree = read_tree(objects, id);
    for (size_t i = 0; tree && i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);

        if (git_tree_entry_type(entry) == GIT_OBJECT_TREE)
            folder_mark(objects, git_tree_entry_id(entry), marked);
        else
            g_hash_table_add(marked, g_memdup2(git_tree_entry_id(entry), sizeof *id));
    }
}
