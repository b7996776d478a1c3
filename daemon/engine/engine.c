/* An engine's struct, and the files in its directory. */
#include "common/files.h"
#include "daemon/engine/private.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define OUTPUT_NAME "output"
#define LOG_NAME "log"

static const char *const entry_names[ENTRY_COUNT] = {
    [ENGINE_CONTROL] = "control",
    [ENGINE_FETCH] = "fetch",
};

Engine *engine_ref(Engine *engine)
{
    return g_atomic_rc_box_acquire(engine);
}

static void engine_clear(void *argument)
{
    Engine *engine = argument;

    for (Port *port = engine->ports; port < engine->ports + PORT_COUNT; port++)
        close_fd_at(&port->socket);
    close_fd_at(&engine->output);
    close_fd_at(&engine->log);
    jailed_process_clear(&engine->process);
    if (engine->log_tail)
        g_string_free(engine->log_tail, TRUE);
    g_mutex_clear(&engine->lock);
    g_cond_clear(&engine->exit_seen);
}

void engine_unref(Engine *engine)
{
    g_atomic_rc_box_release_full(engine, engine_clear);
}

static char *path_of(const Engine *engine, const char *name)
{
    return files_path(jail_isolates_dir(engine->monitor->privileged), "%s/%s", engine->id, name);
}

static int open_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (g_strlcpy(address->sun_path, path, sizeof address->sun_path) < sizeof address->sun_path)
        return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    errno = ENAMETOOLONG;
    return -1;
}

/* The last hutchd's socket may still be there. */
int engine_bind(const Engine *engine, const char *name, GError **error)
{
    g_autofree char *path = path_of(engine, name);
    struct sockaddr_un address;
    auto_fd int fd = open_socket(path, &address);

    unlink(path);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(path, 0666) == 0 && listen(fd, MAX_ENGINE_REQUESTS) == 0)
        return steal_fd(&fd);
    fail_errno(error, "cannot listen at %s", path);
    return -1;
}

int engine_dial(const Engine *engine, EngineEntry entry)
{
    g_autofree char *path = path_of(engine, entry_names[entry]);
    struct sockaddr_un address;
    auto_fd int fd = open_socket(path, &address);

    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? steal_fd(&fd)
                                                                                    : -1;
}

static int open_pipe(const Engine *engine, const char *name, int flags, GError **error)
{
    g_autofree char *path = path_of(engine, name);

    if (mkfifo(path, 0600) == 0 || errno == EEXIST)
        return files_open(path, flags, error);
    fail_errno(error, "cannot make %s", path);
    return -1;
}

Engine *engine_open(EngineMonitor *monitor, const char *id, GError **error)
{
    g_autoptr(Engine) engine = g_atomic_rc_box_new0(Engine);

    engine->monitor = monitor;
    engine->share = engine_share_of(monitor, "");
    g_strlcpy(engine->id, id, sizeof engine->id);
    engine->output = engine->log = -1;
    engine->process = JAILED_PROCESS_NONE;
    for (Port *port = engine->ports; port < engine->ports + PORT_COUNT; port++)
        port->socket = -1;
    if ((engine->output = open_pipe(engine, OUTPUT_NAME, O_RDONLY | O_NONBLOCK, error)) < 0 ||
        (engine->log = open_pipe(engine, LOG_NAME, O_RDONLY | O_NONBLOCK, error)) < 0 ||
        !engine_open_ports(engine, error))
        return NULL;
    return g_steal_pointer(&engine);
}

/* The process is a reader of its own pipes, so they do not break while no hutchd runs. It waits
 * for room for its output, but not for its log. */
bool engine_make_fds(Engine *engine, EngineFds *fds, GError **error)
{
    return (fds->output = open_pipe(engine, OUTPUT_NAME, O_RDWR, error)) >= 0 &&
           (fds->log = open_pipe(engine, LOG_NAME, O_RDWR | O_NONBLOCK, error)) >= 0 &&
           (fds->control = engine_bind(engine, entry_names[ENGINE_CONTROL], error)) >= 0 &&
           (fds->fetch = engine_bind(engine, entry_names[ENGINE_FETCH], error)) >= 0;
}

void engine_fds_clear(EngineFds *fds)
{
    close_fd_at(&fds->output);
    close_fd_at(&fds->log);
    close_fd_at(&fds->control);
    close_fd_at(&fds->fetch);
}

int engine_output_fd(const Engine *engine)
{
    return engine->output;
}
