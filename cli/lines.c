#include "cli/lines.h"

#include "common/errors.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_LINE = 1024 * 1024
};

/* Leaves in TEXT the start of a line whose end has not come yet. */
static bool handle_whole_lines(GString *text, LineHandler *handle, void *context, GError **error)
{
    const char *start = text->str;

    for (const char *end; (end = strchr(start, '\n')); start = end + 1) {
        auto_json json_object *line = message_parse(start, end - start, NULL);
        json_object *report = message_member(line, "error", json_type_object);

        if (report)
            return fail_as_reported(error, report);
        if (line && !handle(line, context, error))
            return false;
    }
    g_string_erase(text, 0, start - text->str);
    if (text->len > LONGEST_LINE)
        return fail(error, ERROR_FAILED, "the daemon sent an endless line");
    return fflush(stdout) == 0 || fail_errno(error, "cannot write standard output");
}

bool lines_receive(Client *client, const Request *request, LineHandler *handle, void *context,
                   GError **error)
{
    g_autoptr(Call) call = call_new(client, request);
    g_autoptr(GString) text = g_string_new("");
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0)
        if (!handle_whole_lines(g_string_append_len(text, data, count), handle, context, error))
            return false;
    return count == 0;
}
