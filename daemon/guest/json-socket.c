#include "daemon/guest/json-socket.h"

#include <string.h>

enum {
    MAX_LINE = 16 * 1024 * 1024,
    MAX_PARSE_COST = 500 * 1000,
};

struct JsonSocket {
    Call *call;
    const char *unread; /* the rest of the call's latest data */
    gssize unread_length;
    json_object *last_message;
};

JsonSocket *json_socket_open(Caller caller, const char *path, const char *user, GError **error)
{
    json_object *request = call_request("socket.connect");

    message_set_string(request, "path", path);
    message_set_string(request, "user", user);

    Call *call = call_ask(caller, request, error);
    return call ? g_memdup2(&(JsonSocket){.call = call}, sizeof(JsonSocket)) : NULL;
}

void json_socket_close(JsonSocket *socket)
{
    call_close(socket->call);
    json_object_put(socket->last_message);
    g_free(socket);
}

bool json_socket_send(JsonSocket *socket, json_object *message, GError **error)
{
    g_autofree char *line = g_strconcat(message_text(message, NULL), "\n", NULL);

    return call_write(socket->call, line, strlen(line), error);
}

int json_socket_await(JsonSocket *socket, Deadline deadline, GError **error)
{
    return socket->unread_length > 0 ? 1 : call_await(socket->call, deadline, error);
}

static bool read_more(JsonSocket *socket, GError **error)
{
    const void *data = NULL;
    gssize length = call_read(socket->call, &data, error);

    if (length == 0)
        return fail(error, ERROR_GUEST_FAILED, "it hung up in the middle of the request");
    socket->unread = data;
    socket->unread_length = MAX(length, 0);
    return length > 0;
}

static bool read_line(JsonSocket *socket, GString *line, GError **error)
{
    for (const char *end = NULL; !end;) {
        if (socket->unread_length == 0 && !read_more(socket, error))
            return false;
        end = memchr(socket->unread, '\n', socket->unread_length);

        gssize count = end ? end + 1 - socket->unread : socket->unread_length;
        if (line->len + count > MAX_LINE)
            return fail(error, ERROR_GUEST_FAILED, "it sent a line of over %d MiB", MAX_LINE >> 20);
        g_string_append_len(line, socket->unread, count);
        socket->unread += count;
        socket->unread_length -= count;
    }
    g_string_truncate(line, line->len - 1);
    return true;
}

json_object *json_socket_receive(JsonSocket *socket, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const char *why = "too many values";

    json_object_put(g_steal_pointer(&socket->last_message));
    if (!read_line(socket, line, error))
        return NULL;
    if (message_parse_cost(line->str, line->len) <= MAX_PARSE_COST)
        socket->last_message = message_parse(line->str, line->len, &why);

    json_object *failure = message_member(socket->last_message, "error", json_type_object);
    if (failure)
        call_fail_from_reply(failure, error);
    else if (!socket->last_message)
        fail(error, ERROR_GUEST_FAILED, "it sent a line that cannot be read: %s", why);
    return failure ? NULL : socket->last_message;
}
