/* One HTTP request and its reply, for the thread that handles it. Its strings last as long as it.
 */
#pragma once

#include "common/headers.h"
#include "common/message.h"
#include "common/text.h"

enum {
    HTTP_MAX_JSON_BYTES = 1024 * 1024
};

typedef struct Request Request;

const char *request_method(const Request *request);
const char *request_path(const Request *request);
const char *request_header(const Request *request, const char *name);

/* The path and the query as they were sent, with their escapes. */
const char *request_target(const Request *request);

/* A copy of all its headers. */
Headers *request_headers(const Request *request);

/* From X-API-Key or a bearer token, or NULL. */
const char *request_api_key(const Request *request);

/* The user's name in a Basic authorization, or NULL. */
const char *request_basic_user(Request *request);

/* A new object of the headers whose names start with PREFIX, by the rest of the name in lower case.
 */
json_object *request_headers_with_prefix(const Request *request, const char *prefix);

/* The query, as an object of strings. */
json_object *request_query(Request *request);

/* The client's socket: for its credentials, and to see it hang up. Never read or write it. */
int request_socket(const Request *request);

/* Waits that long at most, and returns whether the client has hung up. */
bool request_await_hang_up(const Request *request, int timeout_ms);

/* The client's network address, or "" at a Unix socket. The caller frees it. */
char *request_peer(const Request *request);

/* Ends the connection, and so the handler's waits. Any thread may call, until the handler returns.
 */
void request_break(const Request *request);

/* The same, for a request whose credential has been revoked. It does nothing once the handler has
 * called request_handle_revocation(), to say that it checks for revocation itself and tells its
 * client. */
void request_revoke(const Request *request);
void request_handle_revocation(Request *request);

/* Ends the connection if the client is unreachable, or reads nothing, for that long. */
void request_limit_stalls(const Request *request, unsigned seconds);

/* Checks its connection, and the size of its line and headers, against the server's limits. */
bool request_check_limits(const Request *request, GError **error);

/* Points DATA at the body's next bytes, valid until the next call or the reply. Returns their
 * count, 0 at the end, or -1. */
gssize request_read(Request *request, const void **data, GError **error);

/* Says, before the first read, that the body must come without long pauses, as a small one does. */
void request_expect_small_body(Request *request);

/* Says, before the first read, that anyone may have sent the body, so it must not trickle. */
void request_mark_anonymous(Request *request);

/* The body as a JSON object. An empty body counts as {}. */
json_object *request_json(Request *request, GError **error);

/* Adds a header to the reply that follows. */
void request_add_header(Request *request, const char *name, const char *value);

/* Adds the headers that go with ERROR's status, such as Retry-After and Should-Retry. */
void request_add_error_headers(Request *request, const GError *error);

/* The replies. What is left of the request's body is dropped. They return true, so that a handler
 * can end with one. request_reply_json() takes BODY. */
bool request_reply(Request *request, unsigned status, const char *type, const void *body,
                   size_t length);
bool request_reply_empty(Request *request, unsigned status);
bool request_reply_json(Request *request, unsigned status, json_object *body);
bool request_reply_json_text(Request *request, unsigned status, const char *text, size_t length);

/* Whether the handler runs on the connection's thread: see ServerOptions. The body is whole then.
 */
bool request_is_inline(const Request *request);

/* Has REST(argument) finish the handler's work on a thread that may stream. It is a handler's last
 * call. */
void request_continue(Request *request, void (*rest)(void *argument), void *argument);

/* A reply of any length, or of LENGTH unless that is -1. request_write() waits until the client has
 * taken the data. */
void request_begin_stream(Request *request, unsigned status, const char *type);
void request_begin_sized_stream(Request *request, unsigned status, int64_t length);
bool request_write(Request *request, const void *data, size_t length, GError **error);
bool request_end_stream(Request *request);
bool request_is_streaming(const Request *request);

/* Writes one record: a byte for its kind, a big-endian 32-bit length, and the data. */
bool request_write_record(Request *request, uint8_t kind, const void *data, size_t length,
                          GError **error);
