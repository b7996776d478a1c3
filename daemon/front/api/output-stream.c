#include "daemon/front/api/output-stream.h"

#define OUTPUT_STREAM_TYPE "application/vnd.hutch.stream"

enum {
    STREAM_OUTPUT = 1, /* plus the channel */
    STREAM_EVENT = 3,
    MAX_COLLECTED = 16 * 1024 * 1024,
};

static bool write_event(Context *context, json_object *event, GError **error)
{
    g_autofree char *text = json_to_valid_text(event);

    return request_write_record(context->request, STREAM_EVENT, text, strlen(text), error);
}

static bool write_output(Context *context, const OutputEvent *event, GError **error)
{
    if (event->kind == OUTPUT_DATA)
        return request_write_record(context->request, STREAM_OUTPUT + event->channel, event->data,
                                    event->length, error);

    json_object *object = json_object_new_object();
    if (event->kind == OUTPUT_GAP) {
        message_set_int(object, "gap", event->length);
    } else if (event->kind == OUTPUT_EXIT) {
        exit_add_to(message_add_object(object, "exit"), &event->exit);
        mounts_add_notices(context->session, object);
    } else {
        message_set_bool(object, "running", event->is_running);
    }
    return write_event(context, object, error);
}

static bool stream(Context *context, json_object *first, OutputSource source, GError **error)
{
    OutputEvent event;

    context->write_event = write_event;
    request_begin_stream(context->request, 200, OUTPUT_STREAM_TYPE);
    if (!write_event(context, first, error))
        return false;
    do {
        if (!source.next(source.context, &event, error) || !write_output(context, &event, error))
            return false;
    } while (event.kind == OUTPUT_DATA || event.kind == OUTPUT_GAP);
    return request_end_stream(context->request);
}

static bool collect(Context *context, json_object *first, OutputSource source, GError **error)
{
    auto_json json_object *reply = first;
    g_autoptr(GString) out = g_string_new(NULL), err = g_string_new(NULL);
    OutputEvent event = {0};
    bool truncated = false;

    while (event.kind != OUTPUT_EXIT) {
        if (!source.next(source.context, &event, error))
            return false;

        int64_t room = event.kind == OUTPUT_DATA ? MAX_COLLECTED - out->len - err->len : 0;
        truncated |= event.length > room;
        if (!charge_add(&context->session->charge, MIN(event.length, room) * BUDGET_GROWTH, error))
            return false;
        if (room > 0)
            g_string_append_len(event.channel == CHANNEL_STDERR ? err : out, event.data,
                                MIN(event.length, room));
    }

    exit_add_to(message_add_object(reply, "exit"), &event.exit);
    mounts_add_notices(context->session, reply);
    json_object_object_add(reply, "stdout", json_object_new_string_len(out->str, out->len));
    json_object_object_add(reply, "stderr", json_object_new_string_len(err->str, err->len));
    if (truncated)
        message_set_bool(reply, "truncated", true);
    return context_reply(context, 200, g_steal_pointer(&reply));
}

static bool asks_for_stream(const Context *context)
{
    return strstr(request_header(context->request, "Accept") ?: "", OUTPUT_STREAM_TYPE);
}

bool output_reply(Context *context, json_object *first, OutputSource source, GError **error)
{
    return (asks_for_stream(context) ? stream : collect)(context, first, source, error);
}

static bool next_of_output(void *output, OutputEvent *event, GError **error)
{
    return output_next(output, event, error);
}

bool output_stream_reply(Context *context, Output *output, GError **error)
{
    json_object *first = output->place.service ? NULL : event_with(NULL, "pid", output->place.pid);

    return stream(context, event_with(first, "offset", output->place.offset),
                  (OutputSource){next_of_output, output}, error);
}

bool output_reply_as_asked(Context *context, Output *output, GError **error)
{
    if (asks_for_stream(context))
        return output_stream_reply(context, output, error);
    return collect(context, event_with(NULL, "pid", output->place.pid),
                   (OutputSource){next_of_output, output}, error);
}
