/* The `workspace.*` operations. */
#include "guest-agent/replica/replicas.h"

#include "guest-agent/operations.h"
#include "guest-agent/path.h"
#include "guest-agent/replica/replica.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>

/* Beside the root's upper layer: on the same disk, but not behind overlayfs. */
#define HOMES "../workspaces"
#define FOLDER_FILES "files"

struct Replicas {
    pthread_mutex_t lock;
    SLIST_HEAD(, Replica) all;
};

Replicas *replicas_new(void)
{
    Replicas *replicas = calloc(1, sizeof *replicas);

    if (replicas)
        pthread_mutex_init(&replicas->lock, NULL);
    return replicas;
}

/* An exchange sets the flag before it reads the queue, so this order misses nothing. */
json_object *replicas_report(Replicas *replicas, json_object *message)
{
    Replica *replica;

    LOCK_SCOPE(&replicas->lock);
    SLIST_FOREACH(replica, &replicas->all, others)
    if (poll(&(struct pollfd){replica->events, POLLIN, 0}, 1, 0) != 0 || replica->is_dirty)
        message_set_bool(message, "unsaved", true);
    return message;
}

static int enter_folder(int parent, const char *name)
{
    if (parent < 0 || (mkdirat(parent, name, 0755) < 0 && errno != EEXIST))
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* NULL and errno on failure. */
static Replica *replica_new(const Request *request, const char *id)
{
    auto_fd int homes = enter_folder(request->agent->layers.upper, HOMES);
    auto_fd int home = enter_folder(homes, id);
    auto_fd int files = enter_folder(home, FOLDER_FILES);
    auto_fd int events = files < 0 ? -1 : watch_open();
    auto_free Replica *replica = events < 0 ? NULL : calloc(1, sizeof *replica);
    struct stat status;

    if (!replica || fchown(files, request->account.uid, request->account.gid) < 0 ||
        fstat(files, &status) < 0 || !(replica->id = strdup(id)) || !(replica->index = index_new()))
        return NULL;
    pthread_mutex_init(&replica->lock, NULL);
    replica->home = steal_fd(&home);
    replica->files = steal_fd(&files);
    replica->events = steal_fd(&events);
    replica->device = status.st_dev;
    index_set_state(replica->index, replica->index->root, file_state_of(&status));
    index_load(replica->index, replica->home);
    return steal(&replica);
}

static Replica *replicas_get(const Request *request, const char *id)
{
    Replicas *replicas = request->agent->replicas;
    Replica *replica;

    LOCK_SCOPE(&replicas->lock);
    SLIST_FOREACH(replica, &replicas->all, others)
    if (strcmp(replica->id, id) == 0)
        return replica;
    if ((replica = replica_new(request, id)))
        SLIST_INSERT_HEAD(&replicas->all, replica, others);
    return replica;
}

/* A read-only mount only gives programs an early error. The host is what refuses their writes. */
static int mount_files(Replica *replica, const char *path, bool read_only)
{
    auto_fd int tree = open_tree(replica->home, FOLDER_FILES, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = read_only ? MOUNT_ATTR_RDONLY : 0};

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0 ||
        path_make_parents(path) < 0 || (mkdir(path, 0755) < 0 && errno != EEXIST) ||
        move_mount(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0)
        return -errno;
    replica->mounted = true;
    return 0;
}

static int exchange(Replica *replica, Request *request, json_object *answer)
{
    Index *index = replica->index;
    int result = 0;

    LOCK_SCOPE(&replica->lock);
    if (!replica->mounted &&
        (result = mount_files(replica, request->path,
                              message_bool(request->message, "read_only", false))) < 0)
        return fail_with(&request->failure, result, "cannot mount %s", request->path);

    replica->is_dirty = true;
    result = replica_send(replica, request) ?: replica_receive(replica, request);
    watch_drain(replica);
    replica->is_dirty = !TAILQ_EMPTY(&index->dirty) || !TAILQ_EMPTY(&index->pending);
    /* Without a stored index, a cold boot would find false conflicts. */
    if (index->altered && message_bool(request->message, "remember", false))
        index_store(index, replica->home);
    message_set_bool(answer, "current", index->stamp != 0);
    return result;
}

int op_workspace_sync(Request *request)
{
    const char *id = message_string(request->message, "name", "");
    auto_json json_object *answer = json_object_new_object();
    int result = request_path(request, "path", &request->path);

    if (result < 0)
        return result;
    if (!delta_path_is_valid(id) || strchr(id, '/'))
        return fail(&request->failure, "invalid", "name is missing, or is not a valid folder name");

    Replica *replica = replicas_get(request, id);
    if (!replica)
        return fail_with(&request->failure, -errno, "cannot create the workspace's folder");
    return exchange(replica, request, answer) ?: reply(request, steal(&answer));
}

int op_workspace_await(Request *request)
{
    auto_fd int process = pidfd_open(message_int(request->message, "pid", 0), 0);
    struct pollfd waits[] = {{process, POLLIN, 0}, {stream_poll_fd(request->stream), POLLIN, 0}};

    if (process >= 0)
        poll(waits, 2, -1);
    return reply(request, replicas_report(request->agent->replicas, json_object_new_object()));
}
