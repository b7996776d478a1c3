#include "daemon/front/e2b/connect.h"

#include "daemon/front/e2b/envelope.h"

#define UNARY_TYPE "application/json"
#define STREAM_TYPE "application/connect+json"

enum {
    DEFAULT_KEEPALIVE_SECONDS = 50,
    MAX_KEEPALIVE_SECONDS = 3600,
};

/* The protocol allows ten digits. */
#define MAX_CALL_TIMEOUT_MS INT64_C(9999999999)

static bool check_type(const Context *context, GError **error)
{
    const char *wanted = context->e2b->protocol == PROTOCOL_STREAM ? STREAM_TYPE : UNARY_TYPE;
    const char *type = request_header(context->request, "Content-Type") ?: "";

    return g_ascii_strncasecmp(type, wanted, strlen(wanted)) == 0 ||
           fail(error, ERROR_UNSUPPORTED, "this call takes %s, not '%.80s'", wanted, type);
}

static bool read_deadline(Context *context, GError **error)
{
    const char *text = request_header(context->request, "Connect-Timeout-Ms") ?: "0";
    gint64 timeout_ms;

    if (!g_ascii_string_to_signed(text, 10, 0, MAX_CALL_TIMEOUT_MS, &timeout_ms, NULL))
        return fail(error, ERROR_INVALID, "Connect-Timeout-Ms must be a number of up to 10 digits");
    context->e2b->deadline = timeout_ms ? deadline_after(timeout_ms) : DEADLINE_NEVER;
    return true;
}

Body *connect_open_body(Context *context, uint64_t limit, GError **error)
{
    return check_type(context, error) && read_deadline(context, error)
               ? body_open(context->request, limit, error)
               : NULL;
}

static json_object *read_bare(Body *body, GError **error)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    const void *data;
    gssize length;

    while ((length = body_read(&data, body, error)) > 0)
        g_byte_array_append(text, data, length);
    return length == 0 ? envelope_parse_message(text, error) : NULL;
}

static json_object *read_enveloped(Body *body, GError **error)
{
    EnvelopeReader reader = {.source = body_read, .context = body};
    auto_json json_object *first = NULL;
    auto_json json_object *second = NULL;

    if (!envelope_read(&reader, &first, error) || !envelope_read(&reader, &second, error))
        return NULL;
    if (first && !second)
        return g_steal_pointer(&first);
    fail(error, ERROR_INVALID, "this call takes exactly one message");
    return NULL;
}

bool connect_read(Context *context, const Field *fields, void *target, GError **error)
{
    request_expect_small_body(context->request);

    g_autoptr(Body) body = connect_open_body(context, RPC_MAX_MESSAGE_BYTES, error);
    if (!body)
        return false;
    context->e2b->message =
        (context->e2b->protocol == PROTOCOL_STREAM ? read_enveloped : read_bare)(body, error);
    return context->e2b->message && fields_read(context->e2b->message, fields, target, error);
}

json_object *connect_wrap(const char *key, json_object *value)
{
    json_object *wrapper = json_object_new_object();

    json_object_object_add(wrapper, key, value ?: json_object_new_object());
    return wrapper;
}

static bool send_envelope(Context *context, uint8_t flags, json_object *message, GError **error)
{
    g_autofree char *text = json_to_valid_text(message ?: json_object_new_object());

    if (!request_is_streaming(context->request))
        request_begin_stream(context->request, 200, STREAM_TYPE);
    return request_write_record(context->request, flags, text, strlen(text), error);
}

bool connect_send(Context *context, json_object *message, GError **error)
{
    return send_envelope(context, ENVELOPE_MESSAGE, message, error);
}

bool connect_end(Context *context, json_object *failure)
{
    send_envelope(context, ENVELOPE_END, failure ? connect_wrap("error", failure) : NULL, NULL);
    return request_end_stream(context->request);
}

bool connect_reply(Context *context, json_object *message)
{
    if (context->e2b->protocol == PROTOCOL_UNARY)
        return context_reply(context, 200, message ?: json_object_new_object());
    connect_send(context, message, NULL);
    return connect_end(context, NULL);
}

Deadline connect_quiet_until(const Context *context)
{
    const char *asked = request_header(context->request, "Keepalive-Ping-Interval") ?: "";
    gint64 seconds;

    if (!g_ascii_string_to_signed(asked, 10, 1, MAX_KEEPALIVE_SECONDS, &seconds, NULL))
        seconds = DEFAULT_KEEPALIVE_SECONDS;

    Deadline keepalive = deadline_after(seconds * 1000);
    return MIN(keepalive, context->e2b->deadline);
}

bool connect_check_time(const Context *context, GError **error)
{
    return deadline_remaining(context->e2b->deadline) != 0 ||
           fail(error, ERROR_TIMED_OUT, "the call's time-out has passed");
}
