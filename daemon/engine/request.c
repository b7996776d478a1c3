/* Requests to an engine, and the connections that are kept between them. */
#include "daemon/engine/private.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    /* workerd closes a connection that is idle for 5 s, and a request must not cross that. */
    REUSE_WITHIN_MS = 3000,
    READ_BYTES = 32 * 1024,
};

struct EngineRequest {
    CpuAccount account; /* under the engine's lock. It is first, so an account leads here */
    Engine *engine;
    EngineEntry entry;
    int socket, cancel_fd;
    _Atomic bool has_written;
    bool is_complete;
    _Atomic bool is_cancelled;
    char buffer[];
};

/* These three need the lock. */

static int remove_idle(Engine *engine, unsigned index)
{
    int socket = engine->idle[index].socket;

    memmove(&engine->idle[index], &engine->idle[index + 1],
            (--engine->idle_count - index) * sizeof *engine->idle);
    return socket;
}

/* An idle connection has nothing to read, unless it is closed or the engine has said too much. */
static bool is_usable(const IdleConnection *connection)
{
    struct pollfd ready = {connection->socket, POLLIN, 0};

    return deadline_remaining(connection->usable_until) > 0 && poll(&ready, 1, 0) == 0;
}

static int take_idle(Engine *engine, EngineEntry entry)
{
    for (unsigned i = engine->idle_count; i-- > 0;) {
        if (engine->idle[i].entry != entry)
            continue;
        if (is_usable(&engine->idle[i]))
            return remove_idle(engine, i);
        close(remove_idle(engine, i));
    }
    return -1;
}

void engine_prune_connections(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    for (unsigned i = engine->idle_count; i-- > 0;)
        if (engine->has_exited || !is_usable(&engine->idle[i]))
            close(remove_idle(engine, i));
}

static bool fail_busy(GError **error)
{
    return fail(error, ERROR_GUEST_BUSY, "the isolate has %d requests open already",
                MAX_ENGINE_REQUESTS);
}

static bool connect_anew(EngineRequest *request, GError **error)
{
    if ((request->socket = engine_dial(request->engine, request->entry)) >= 0) {
        monitor_await(request->engine, SOURCE_HANG_UP, request->socket, EPOLLRDHUP);
        return true;
    }
    if (errno == ECONNREFUSED || errno == ENOENT)
        return engine_fail_lost(error);
    return errno == EAGAIN ? fail_busy(error) : fail_errno(error, "cannot connect to the isolate");
}

static EngineRequest *open_request(Engine *engine, EngineEntry entry, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    if (engine->fate != ENGINE_RUNNING) {
        engine_fail_lost(error);
        return NULL;
    }
    if (engine->budget.accounts.length >= MAX_ENGINE_REQUESTS) {
        fail_busy(error);
        return NULL;
    }

    EngineRequest *request = g_malloc(sizeof *request + READ_BYTES);
    *request = (EngineRequest){
        .engine = engine_ref(engine), .entry = entry, .socket = take_idle(engine, entry)};
    cpu_account_open(&engine->budget, &request->account, engine_read_cpu(engine));
    return request;
}

EngineRequest *engine_request_begin(Engine *engine, EngineEntry entry, int cancel_fd,
                                    GError **error)
{
    g_autoptr(EngineRequest) request = open_request(engine, entry, error);

    if (!request || (request->socket < 0 && !connect_anew(request, error)))
        return NULL;
    request->cancel_fd = cancel_fd;
    return g_steal_pointer(&request);
}

/* Needs the lock. A Unix socket counts the bytes that its peer has not read. */
static void confirm_if_read(const EngineRequest *request)
{
    int unread;

    if (request->has_written && !request->account.was_answered &&
        ioctl(request->socket, SIOCOUTQ, &unread) == 0 && unread == 0)
        cpu_account_confirm(&request->engine->budget, &request->account);
}

void engine_confirm_requests(Engine *engine)
{
    for (const GList *link = engine->budget.accounts.head; link; link = link->next)
        confirm_if_read(link->data);
}

void engine_request_end(EngineRequest *request)
{
    g_autoptr(Engine) engine = request->engine;

    g_mutex_lock(&engine->lock);
    confirm_if_read(request);
    cpu_account_close(&engine->budget, &request->account);
    if (request->is_complete && !request->is_cancelled && !engine->has_exited &&
        engine->idle_count < MAX_IDLE_CONNECTIONS)
        engine->idle[engine->idle_count++] = (IdleConnection){
            steal_fd(&request->socket), request->entry, deadline_after(REUSE_WITHIN_MS)};
    g_mutex_unlock(&engine->lock);
    close_fd_at(&request->socket);
    g_free(request);
}

bool engine_has_requests(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    return engine->budget.accounts.length > 0;
}

int engine_request_fd(const EngineRequest *request)
{
    return request->socket;
}

static void note_input(EngineRequest *request)
{
    Engine *engine = request->engine;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    if (!request->account.is_asking)
        cpu_account_ask(&engine->budget, &request->account, engine_read_cpu(engine));
}

static void note_output(EngineRequest *request)
{
    Engine *engine = request->engine;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    if (request->account.is_asking || request->is_complete)
        cpu_account_answer(&engine->budget, &request->account, engine_read_cpu(engine));
}

void engine_request_keep_alive(EngineRequest *request)
{
    request->is_complete = true;
    note_output(request);
}

void engine_request_cancel(EngineRequest *request)
{
    request->is_cancelled = true;
    shutdown(request->socket, SHUT_RDWR);
}

static bool await_socket(const EngineRequest *request, short events, GError **error)
{
    struct pollfd fds[] = {{request->socket, events, 0}, {request->cancel_fd, POLLRDHUP, 0}};

    if (poll(fds, G_N_ELEMENTS(fds), -1) < 0 && errno != EINTR)
        return fail_errno(error, "cannot wait for the isolate");
    return (!fds[1].revents && !request->is_cancelled) || fail_caller_gone(error);
}

/* Returns true if the engine has closed only this connection. */
static bool check_close(const EngineRequest *request, GError **error)
{
    if (request->is_cancelled)
        return fail_caller_gone(error);
    return engine_fate(request->engine) == ENGINE_RUNNING || engine_fail_lost(error);
}

bool engine_request_write(const void *data, size_t length, void *context, GError **error)
{
    EngineRequest *request = context;

    note_input(request);
    for (const char *next = data, *end = next + length; next < end;) {
        ssize_t count = send(request->socket, next, end - next, MSG_NOSIGNAL);

        if (count >= 0)
            next += count;
        else if (errno != EAGAIN)
            return check_close(request, error) &&
                   fail(error, ERROR_GUEST_FAILED, "the isolate closed the connection");
        else if (!await_socket(request, POLLOUT, error))
            return false;
    }
    request->has_written = true;
    return true;
}

gssize engine_request_read(const void **data, void *context, GError **error)
{
    EngineRequest *request = context;
    ssize_t count;

    *data = request->buffer;
    do {
        if (!await_socket(request, POLLIN, error))
            return -1;
        count = recv(request->socket, request->buffer, READ_BYTES, 0);
    } while (count < 0 && errno == EAGAIN);
    if (count <= 0)
        return check_close(request, error) ? 0 : -1;
    note_output(request);
    return count;
}
