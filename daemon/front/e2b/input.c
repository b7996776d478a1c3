/* The process service: a command's input. */
#include "daemon/front/e2b/envelope.h"
#include "daemon/front/e2b/selector.h"
#include "daemon/guest/processes.h"

typedef struct {
    Selector process;
    const char *data; /* in base64 */
} Input;

/* A command has one input, whichever name the client has for it. */
static const Field data_fields[] = {
    {FIELD("stdin", TEXT, Input, data), .may_be_empty = true},
    {FIELD("pty", TEXT, Input, data), .may_be_empty = true},
    {0},
};

static const Field process_fields[] = {{FIELD_SELECTOR(Input)}, {0}};

/* Protobuf's JSON allows either alphabet, with or without padding. GLib's decoder knows one form,
 * and skips what it does not know. */
static GBytes *decode(const char *text, GError **error)
{
    g_autofree char *standard = g_strconcat(text, "==", NULL);
    gsize length;

    if (!g_regex_match_simple("^[\\w+/-]*+={0,2}\\z", text, G_REGEX_RAW, 0) ||
        strcspn(text, "=") % 4 == 1) {
        fail(error, ERROR_INVALID, "the input is not base64");
        return NULL;
    }
    g_strdelimit(g_strdelimit(standard, "-", '+'), "_", '/');
    standard[(strcspn(standard, "=") + 3) / 4 * 4] = '\0';

    guchar *bytes = g_base64_decode(standard, &length);
    return g_bytes_new_take(bytes, length);
}

static bool write_data(Call *call, const Input *input, GError **error)
{
    g_autoptr(GBytes) bytes = decode(input->data ?: "", error);

    return bytes && call_write(call, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

static Call *open_input(Context *context, Input *input, bool close_after, GError **error)
{
    return selector_resolve(context, &input->process, error)
               ? guest_open_input(context->session->caller, input->process.pid, close_after, error)
               : NULL;
}

bool rpc_send_input(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SELECTOR(Input)},
        {FIELD_GROUP("input", data_fields), .required = true},
        {0},
    };
    Input input = {0};

    if (!connect_read(context, fields, &input, error))
        return false;

    g_autoptr(Call) call = open_input(context, &input, false, error);
    return call && write_data(call, &input, error) && call_finish(call, error) &&
           connect_reply(context, NULL);
}

bool rpc_close_stdin(Context *context, GError **error)
{
    Input input = {0};

    if (!connect_read(context, process_fields, &input, error))
        return false;

    g_autoptr(Call) call = open_input(context, &input, true, error);
    return call && call_finish(call, error) && connect_reply(context, NULL);
}

/* *CALL is NULL until the stream's start has named the command. */
static bool take_event(Context *context, json_object *event, Call **call, GError **error)
{
    static const Field data_event[] = {{FIELD_GROUP("input", data_fields)}, {0}};
    static const Field empty_event[] = {{0}};
    static const Field fields[] = {
        {FIELD_GROUP("start", process_fields)},
        {FIELD_GROUP("data", data_event)},
        {FIELD_GROUP("keepalive", empty_event)},
        {0},
    };
    bool starts = message_member(event, "start", json_type_object);
    Input input = {0};

    if (!fields_read(event, fields, &input, error) || !connect_check_time(context, error))
        return false;
    if (starts == (*call != NULL))
        return fail(error, ERROR_INVALID, "the first message, and no other, must be a start");
    return starts ? (*call = open_input(context, &input, false, error)) != NULL
                  : write_data(*call, &input, error);
}

bool rpc_stream_input(Context *context, GError **error)
{
    if (!sandbox_check_has_guest(context->sandbox, error))
        return false;

    g_autoptr(Body) body = connect_open_body(context, e2b_upload_limit(context), error);
    EnvelopeReader reader = {.source = body_read, .context = body};
    g_autoptr(Call) call = NULL;

    while (body) {
        auto_json json_object *event = NULL;

        if (!envelope_read(&reader, &event, error))
            break;
        if (!event)
            return (!call || call_finish(call, error)) && connect_reply(context, NULL);
        if (!take_event(context, event, &call, error))
            break;
    }
    return false;
}
