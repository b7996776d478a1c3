#include "daemon/service/script/control.h"

#include "common/http-reader.h"
#include "daemon/guest/call.h"

#include <poll.h>
#include <unistd.h>

enum {
    BUNDLE_FORMAT = 1,
    MAX_REPLY_BYTES = 256 * 1024,
};

static const HttpLimits reply_limits = {.head_bytes = 4096, .headers = 16};

ControlMessage control_message(const char *op)
{
    ControlMessage control = {.message = json_object_new_object()};

    message_set_string(control.message, "op", op);
    return control;
}

void control_message_clear(ControlMessage *control)
{
    json_object_put(control->message);
    g_clear_pointer(&control->attachments, g_ptr_array_unref);
}

/* The modules follow the message as bytes, since their base64 would take the isolate several times
 * their size. Their lengths take their places. */
static void attach_wasm(ControlMessage *control, json_object *wasm)
{
    control->attachments = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    json_object_object_foreach (wasm, specifier, base64) {
        size_t length;
        void *bytes = g_base64_decode(json_object_get_string(base64) ?: "", &length);

        g_ptr_array_add(control->attachments, g_bytes_new_take(bytes, length));
        message_set_int(wasm, specifier, (int64_t)length);
    }
}

json_object *control_add_bundle(ControlMessage *control, Bundle *bundle, GError **error)
{
    json_object *parsed =
        message_parse(g_bytes_get_data(bundle, NULL), g_bytes_get_size(bundle), NULL);
    json_object *wasm = message_member(parsed, "wasm", json_type_object);

    json_object_object_add(control->message, "bundle", parsed);
    if (message_int(parsed, "format", 0) != BUNDLE_FORMAT) {
        fail(error, ERROR_INCOMPATIBLE, "this hutchd cannot read the bundle: deploy it again");
        return NULL;
    }
    if (wasm)
        attach_wasm(control, wasm);
    return parsed;
}

bool control_write(const ControlMessage *control, ByteSink sink, void *context, GError **error)
{
    g_autoptr(GString) text = g_string_new("POST http://shim/ HTTP/1.1\r\n");
    GBytes **attachments = control->attachments ? (GBytes **)control->attachments->pdata : NULL;
    unsigned count = attachments ? control->attachments->len : 0;
    size_t length;
    const char *message = message_text(control->message, &length);
    size_t total = length;

    for (unsigned i = 0; i < count; i++)
        total += g_bytes_get_size(attachments[i]);
    if (count > 0)
        g_string_append_printf(text, "Message-Length: %zu\r\n", length);
    g_string_append_printf(text, "Content-Length: %zu\r\n\r\n", total);
    g_string_append_len(text, message, (gssize)length);

    bool ok = sink(text->str, text->len, context, error);
    for (unsigned i = 0; ok && i < count; i++)
        ok = sink(g_bytes_get_data(attachments[i], NULL), g_bytes_get_size(attachments[i]), context,
                  error);
    return ok;
}

typedef struct {
    EngineRequest *request;
    Deadline deadline;
} Reply;

/* Without a deadline, it leaves the waiting to the engine, which watches for a caller who goes. */
static gssize read_reply(const void **data, void *context, GError **error)
{
    const Reply *reply = context;
    struct pollfd wanted = {.fd = engine_request_fd(reply->request), .events = POLLIN};

    if (reply->deadline != DEADLINE_NEVER &&
        TEMP_FAILURE_RETRY(poll(&wanted, 1, deadline_remaining(reply->deadline))) == 0) {
        fail(error, ERROR_TIMED_OUT, "the isolate did not answer in time");
        return -1;
    }
    return engine_request_read(data, reply->request, error);
}

static bool collect(const void *data, size_t length, void *body, GError **error)
{
    return g_string_append_len(body, data, (gssize)length)->len <= MAX_REPLY_BYTES ||
           fail(error, ERROR_GUEST_FAILED, "the isolate's answer is too long");
}

bool control_check(json_object *message, GError **error)
{
    json_object *failure = message_member(message, "error", json_type_object);

    return !failure || call_fail_from_reply(failure, error);
}

json_object *control_receive(EngineRequest *request, Deadline deadline, GError **error)
{
    Reply source = {request, deadline};
    g_autoptr(HttpReader) reader = http_reply_reader(read_reply, &source, reply_limits);
    g_autoptr(HttpHead) head = http_read_final_head(reader, false, error);
    g_autoptr(GString) body = g_string_new(NULL);

    if (!head || !http_read_body(reader, collect, body, error))
        return NULL;
    if (head->keeps_alive && http_reader_unparsed(reader) == 0)
        engine_request_keep_alive(request);

    auto_json json_object *reply = message_parse(body->str, body->len, NULL);
    if (!reply)
        fail(error, ERROR_GUEST_FAILED, "the isolate failed, with the status %u", head->status);
    return reply && control_check(reply, error) ? g_steal_pointer(&reply) : NULL;
}

json_object *control_call(Engine *engine, const ControlMessage *control, int cancel_fd,
                          Deadline deadline, GError **error)
{
    g_autoptr(EngineRequest) request =
        engine_request_begin(engine, ENGINE_CONTROL, cancel_fd, error);

    if (!request || !control_write(control, engine_request_write, request, error))
        return NULL;
    return control_receive(request, deadline, error);
}
