#include "cli/lines.h"

#include "common/errors.h"

#include <stdio.h>
#include <string.h>

enum {
    /* A cell's result is up to 16 MiB in the guest, and replacing invalid UTF-8 can triple that. */
    LONGEST_LINE = 64 * 1024 * 1024
};

typedef struct {
    LineHandler *handle;
    void *context;
    GError **error;
} Reader;

bool lines_split(GString *line, size_t most, const char *data, size_t length, LineTaker *take,
                 void *context)
{
    for (const char *at = data, *end = data + length; at < end;) {
        const char *newline = memchr(at, '\n', end - at);
        size_t part = (newline ?: end) - at;

        g_string_append_len(line, at, MIN(part, most + 1 - line->len));
        if (!newline)
            break;
        if (!take(line, context))
            return false;
        g_string_truncate(line, 0);
        at = newline + 1;
    }
    return true;
}

static bool take_json(const GString *text, void *context)
{
    const Reader *reader = context;
    auto_json json_object *line = message_parse(text->str, text->len, NULL);
    json_object *report = message_member(line, "error", json_type_object);

    if (report)
        return fail_as_reported(reader->error, report);
    return !line || reader->handle(line, reader->context, reader->error);
}

bool lines_receive(Client *client, const Request *request, LineHandler *handle, void *context,
                   GError **error)
{
    g_autoptr(Call) call = call_new(client, request);
    g_autoptr(GString) line = g_string_new("");
    Reader reader = {handle, context, error};
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0) {
        if (!lines_split(line, LONGEST_LINE, data, count, take_json, &reader))
            return false;
        if (line->len > LONGEST_LINE)
            return fail(error, ERROR_FAILED, "the daemon sent an endless line");
        if (fflush(stdout) != 0)
            return fail_errno(error, "cannot write standard output");
    }
    return count == 0;
}
