#include "daemon/front/http/exchange.h"
#include "daemon/front/http/listener.h"
#include "daemon/front/http/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

Request *request_new(struct MHD_Connection *connection, const char *target)
{
    Request *request = g_new0(Request, 1);

    request->connection = connection;
    request->target = g_strdup(target ?: "");
    request->socket =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    request->headers = headers_new();
    g_mutex_init(&request->lock);
    g_cond_init(&request->changed);
    return request;
}

void request_take_head(Request *request, const char *method, const char *path)
{
    request->method = method;
    request->path = path;
    request->header_bytes =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size;
}

void request_free(Request *request)
{
    if (request->upgrade.handle) {
        MHD_upgrade_action(request->upgrade.handle, MHD_UPGRADE_ACTION_CLOSE);
        g_byte_array_unref(request->upgrade.unread);
    }
    g_free(request->target);
    g_free(request->id);
    g_clear_pointer(&request->collected, g_byte_array_unref);
    if (request->response)
        MHD_destroy_response(request->response);
    json_object_put(request->query);
    json_object_put(request->body);
    MHD_free(request->user);
    g_array_unref(request->headers);
    g_mutex_clear(&request->lock);
    g_cond_clear(&request->changed);
    g_free(request);
}

const char *request_method(const Request *request)
{
    return request->method;
}

const char *request_path(const Request *request)
{
    return request->path;
}

const char *request_target(const Request *request)
{
    return request->target;
}

static enum MHD_Result add_header(void *headers, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                  const char *name, const char *value)
{
    headers_add(headers, name, value);
    return MHD_YES;
}

Headers *request_headers(const Request *request)
{
    Headers *headers = headers_new();

    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, add_header, headers);
    return headers;
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_basic_user(Request *request)
{
    if (!request->user)
        request->user = MHD_basic_auth_get_username_password(request->connection, NULL);
    return request->user && *request->user ? request->user : NULL;
}

json_object *request_headers_with_prefix(const Request *request, const char *prefix)
{
    g_autoptr(Headers) headers = request_headers(request);
    json_object *found = json_object_new_object();

    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);
        g_autofree char *name = g_ascii_strdown(header->name, -1);

        if (g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0 &&
            !json_object_object_get(found, name + strlen(prefix)))
            message_set_string(found, name + strlen(prefix), header->value);
    }
    return found;
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                     const char *name, size_t name_length G_GNUC_UNUSED,
                                     const char *value, size_t length)
{
    if (*name)
        json_object_object_add(query, name, json_object_new_string_len(value ?: "", length));
    return MHD_YES;
}

json_object *request_query(Request *request)
{
    if (!request->query) {
        request->query = json_object_new_object();
        MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                                    request->query);
    }
    return request->query;
}

int request_socket(const Request *request)
{
    return request->socket;
}

bool request_await_hang_up(const Request *request, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = request->socket, .events = POLLRDHUP}, 1, timeout_ms) > 0;
}

char *request_peer(const Request *request)
{
    return listener_describe_peer(
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr);
}

void request_break(const Request *request)
{
    shutdown(request->socket, SHUT_RDWR);
}

void request_revoke(const Request *request)
{
    if (!request->handles_revocation)
        request_break(request);
}

void request_handle_revocation(Request *request)
{
    request->handles_revocation = true;
}

/* The kernel applies the time-out to unanswered probes, and to a window that stays shut. */
void request_limit_stalls(const Request *request, unsigned seconds)
{
    setsockopt(request->socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(request->socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){MIN(seconds, 60)}, sizeof(int));
    setsockopt(request->socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){seconds * 1000}, sizeof(int));
}

bool request_check_limits(const Request *request, GError **error)
{
    if (request->is_over_limit)
        return fail(error, ERROR_HOST_FULL,
                    "too many connections are open: the limit is max-connections, and half of that "
                    "from one address");
    return request->header_bytes <= HTTP_MAX_HEADER_BYTES ||
           fail(error, ERROR_TOO_LARGE, "the request line and headers are larger than %d KiB",
                HTTP_MAX_HEADER_BYTES / 1024);
}

void request_expect_small_body(Request *request)
{
    request->is_bounded = true;
}

void request_mark_anonymous(Request *request)
{
    request->is_anonymous = true;
}

static bool check_body_size(uint64_t size, GError **error)
{
    return size <= HTTP_MAX_JSON_BYTES ||
           fail(error, ERROR_TOO_LARGE, "the request's body is larger than %d MiB",
                HTTP_MAX_JSON_BYTES >> 20);
}

static bool read_small_body(Request *request, GString *body, GError **error)
{
    const char *announced = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const void *data;
    gssize length;

    request_expect_small_body(request);
    if (announced && !check_body_size(g_ascii_strtoull(announced, NULL, 10), error))
        return false;
    while ((length = request_read(request, &data, error)) > 0) {
        if (!check_body_size(body->len + length, error))
            return false;
        g_string_append_len(body, data, length);
    }
    return length == 0;
}

json_object *request_json(Request *request, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *why = "";

    if (request->body || !read_small_body(request, text, error))
        return request->body;
    request->body =
        text->len ? message_parse(text->str, text->len, &why) : json_object_new_object();
    if (!request->body)
        fail(error, ERROR_INVALID, "the request's body is not a JSON object: %s", why);
    return request->body;
}

void request_add_header(Request *request, const char *name, const char *value)
{
    headers_add(request->headers, name, value);
}

/* A guest that failed or was slow may answer next time, but may have acted this time too. */
static bool is_safe_to_resend(const Request *request, const GError *error)
{
    unsigned status = error_http_status(error);

    return g_str_equal(request->method, MHD_HTTP_METHOD_GET) &&
           (status == MHD_HTTP_BAD_GATEWAY || status == MHD_HTTP_GATEWAY_TIMEOUT);
}

/* E2B's clients resend a request after 429, 502, 503 and 504, unless Should-Retry forbids it. */
void request_add_error_headers(Request *request, const GError *error)
{
    if (error_is_overload(error))
        request_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    else if (!is_safe_to_resend(request, error))
        request_add_header(request, "Should-Retry", "false");
    if (error_is(error, ERROR_UNAUTHORIZED))
        request_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
}

const char *request_api_key(const Request *request)
{
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION) ?: "";
    bool is_bearer = g_ascii_strncasecmp(authorization, "Bearer ", 7) == 0;

    return request_header(request, "X-API-Key") ?: is_bearer ? authorization + 7 : NULL;
}

bool request_reply(Request *request, unsigned status, const char *type, const void *body,
                   size_t length)
{
    if (type)
        request_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    exchange_respond(request, status,
                     MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY));
    return true;
}

bool request_reply_empty(Request *request, unsigned status)
{
    return request_reply(request, status, NULL, "", 0);
}

bool request_reply_json_text(Request *request, unsigned status, const char *text, size_t length)
{
    if (length <= HTTP_MAX_JSON_BYTES)
        return request_reply(request, status, "application/json", text, length);

    /* The handler stays until the client has read it, and so does what the handler has reserved. */
    request_begin_stream(request, status, "application/json");
    request_write(request, text, length, NULL);
    return request_end_stream(request);
}

bool request_reply_json(Request *request, unsigned status, json_object *body)
{
    g_autofree char *text = json_to_valid_text(body);
    size_t length = strlen(text);

    text[length] = '\n';
    return request_reply_json_text(request, status, text, length + 1);
}

bool request_is_inline(const Request *request)
{
    return request->is_inline;
}

void request_continue(Request *request, void (*rest)(void *argument), void *argument)
{
    if (request->is_inline) {
        request->rest = rest;
        request->rest_argument = argument;
    } else {
        rest(argument);
    }
}

bool request_is_streaming(const Request *request)
{
    return request->streaming;
}

bool request_write_record(Request *request, uint8_t kind, const void *data, size_t length,
                          GError **error)
{
    g_autoptr(GByteArray) record = g_byte_array_sized_new(5 + length);
    uint32_t size = GUINT32_TO_BE(length);

    g_byte_array_append(record, &kind, 1);
    g_byte_array_append(record, (const uint8_t *)&size, sizeof size);
    g_byte_array_append(record, data, length);
    return request_write(request, record->data, record->len, error);
}
