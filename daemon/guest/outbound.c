#include "daemon/guest/outbound.h"

enum {
    ANSWER_TIMEOUT_MS = 30 * 1000
};

bool outbound_read(Outbound *outbound, Stream *stream, GError **error)
{
    *outbound = (Outbound){.stream = stream};
    stream_receive(stream, &outbound->request, deadline_after(0));

    json_object *request = outbound->request.message;
    const char *op = message_string(request, "op", "");
    outbound->connects = g_str_equal(op, "net.connect");
    outbound->host = message_string(request, "host", "");
    outbound->port = outbound->connects ? message_int(request, "port", 0) : 0;
    if (outbound->connects)
        return outbound->port > 0 || fail(error, ERROR_INVALID, "a connection needs a port");
    return g_str_equal(op, "net.lookup") || fail(error, ERROR_UNSUPPORTED, "no such operation");
}

void outbound_clear(Outbound *outbound)
{
    record_clear(&outbound->request);
    stream_close(outbound->stream);
}

bool outbound_answer(Outbound *outbound, const GError *refusal)
{
    auto_json json_object *answer = json_object_new_object();

    if (refusal)
        message_set_string(message_add_object(answer, "error"), "code", error_code(refusal));
    return stream_send_message(outbound->stream, answer, deadline_after(ANSWER_TIMEOUT_MS)) == 0;
}

bool outbound_is_cancelled(Outbound *outbound)
{
    int status = stream_check(outbound->stream);

    return status < 0 && status != -EPIPE;
}
