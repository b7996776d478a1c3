#include "daemon/runtime/vm/qemu/qmp-socket.h"

#include "common/packet.h"
#include "common/scope.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    /* A guest may have taken QEMU over. What hutch asks for has far shorter answers. */
    MAX_LINE_BYTES = 64 * 1024,
    READ_BYTES = 4096,
    HANDSHAKE_ID = 1,
};

/* The status tells of a stall that began before this connection. */
#define HANDSHAKE "{\"execute\":\"qmp_capabilities\"}{\"execute\":\"query-status\",\"id\":1}"

struct QmpSocket {
    GMutex lock; /* held from a command to its reply */
    int fd;
    GString *unread;
    int64_t last_id;
    atomic_bool shut_down, stalled;
};

QmpSocket *qmp_socket_new(int fd)
{
    QmpSocket *qmp = g_atomic_rc_box_new0(QmpSocket);

    qmp->fd = fd;
    qmp->unread = g_string_new(NULL);
    qmp->last_id = HANDSHAKE_ID;
    send(fd, HANDSHAKE, strlen(HANDSHAKE), MSG_NOSIGNAL);
    return qmp;
}

QmpSocket *qmp_socket_ref(QmpSocket *qmp)
{
    return g_atomic_rc_box_acquire(qmp);
}

static void qmp_socket_clear(void *argument)
{
    QmpSocket *qmp = argument;

    close(qmp->fd);
    g_string_free(qmp->unread, TRUE);
}

void qmp_socket_unref(QmpSocket *qmp)
{
    g_atomic_rc_box_release_full(qmp, qmp_socket_clear);
}

static bool has_string(json_object *object, const char *key, const char *value)
{
    return g_str_equal(message_string(object, key, ""), value);
}

static void track_state(QmpSocket *qmp, json_object *message)
{
    json_object *data = message_member(message, "data", json_type_object);
    json_object *returned = message_member(message, "return", json_type_object);

    if (has_string(message, "event", "SHUTDOWN") && message_bool(data, "guest", false))
        qmp->shut_down = true;
    if ((has_string(message, "event", "BLOCK_IO_ERROR") && has_string(data, "action", "stop")) ||
        has_string(returned, "status", "io-error"))
        qmp->stalled = true;
    if (has_string(message, "event", "RESUME"))
        qmp->stalled = false;
}

/* Parses all whole lines. Returns the reply with that ID, if it is among them. */
static json_object *parse_lines(QmpSocket *qmp, int64_t id)
{
    json_object *reply = NULL;

    for (char *end; (end = memchr(qmp->unread->str, '\n', qmp->unread->len));) {
        size_t length = end - qmp->unread->str + 1;
        auto_json json_object *message = message_parse(qmp->unread->str, length, NULL);

        g_string_erase(qmp->unread, 0, length);
        track_state(qmp, message);
        if (!reply && id > 0 && message_int(message, "id", 0) == id)
            reply = steal(&message);
    }
    return reply;
}

static bool read_more(QmpSocket *qmp, Deadline deadline, GError **error)
{
    struct pollfd readable = {.fd = qmp->fd, .events = POLLIN};
    char bytes[READ_BYTES];

    if (qmp->unread->len > MAX_LINE_BYTES)
        return fail(error, ERROR_FAILED, "QEMU sent a message of implausible size");
    if (TEMP_FAILURE_RETRY(poll(&readable, 1, deadline_remaining(deadline))) == 0)
        return fail(error, ERROR_TIMED_OUT, "QEMU does not answer");

    ssize_t count = recv(qmp->fd, bytes, sizeof bytes, 0);
    if (count <= 0)
        return fail(error, ERROR_FAILED, "QEMU has exited");
    g_string_append_len(qmp->unread, bytes, count);
    return true;
}

static json_object *await_reply(QmpSocket *qmp, int64_t id, Deadline deadline, GError **error)
{
    while (read_more(qmp, deadline, error)) {
        json_object *reply = parse_lines(qmp, id);

        if (reply)
            return reply;
        if (deadline_remaining(deadline) == 0) {
            fail(error, ERROR_TIMED_OUT, "QEMU sends events, but no reply");
            break;
        }
    }
    return NULL;
}

bool qmp_socket_await_ready(QmpSocket *qmp, Deadline deadline, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&qmp->lock);
    auto_json json_object *status = await_reply(qmp, HANDSHAKE_ID, deadline, error);

    return status != NULL;
}

/* One command at a time is in the socket, so there is always room for it. */
static bool send_command(const QmpSocket *qmp, json_object *command, int fd, GError **error)
{
    size_t length;
    const char *text = message_text(command, &length);

    return packet_send(qmp->fd, text, length, &fd, fd >= 0) ||
           fail(error, ERROR_FAILED, "cannot reach QEMU: %s", g_strerror(errno));
}

json_object *qmp_socket_execute(QmpSocket *qmp, json_object *command, int fd, Deadline deadline,
                                GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&qmp->lock);

    /* QEMU may report a disk's error late, and a machine that runs already reports no RESUME. */
    if (has_string(command, "execute", "cont"))
        qmp->stalled = false;
    message_set_int(command, "id", ++qmp->last_id);
    return send_command(qmp, command, fd, error) ? await_reply(qmp, qmp->last_id, deadline, error)
                                                 : NULL;
}

/* A thread that holds the lock is reading already. */
static void read_events(QmpSocket *qmp)
{
    if (!g_mutex_trylock(&qmp->lock))
        return;
    for (int reads = 0; reads < MAX_LINE_BYTES / READ_BYTES && read_more(qmp, 0, NULL); reads++)
        parse_lines(qmp, 0);
    g_mutex_unlock(&qmp->lock);
}

bool qmp_socket_saw_shutdown(QmpSocket *qmp)
{
    read_events(qmp);
    return qmp->shut_down;
}

bool qmp_socket_saw_stall(QmpSocket *qmp)
{
    read_events(qmp);
    return qmp->stalled;
}
