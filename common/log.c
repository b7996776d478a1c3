#include "common/log.h"

#include "common/message.h"

#include <glib.h>
#include <stdio.h>

/* These are global because the process has one standard error and GLib has one log handler. */
static _Atomic bool as_json, with_requests;
static _Thread_local const char *request_id;

/* Messages quote users and guests, who must not be able to forge a line or drive a terminal. */
static void append_escaped(GString *line, const char *message)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (g_unichar_iscntrl(character))
            g_string_append_printf(line, "\\x%02x", character);
        else
            g_string_append_unichar(line, character);
    }
}

static void append_text(GString *line, const char *time, const char *level, const char *message)
{
    g_string_append_printf(line, "%s ", time);
    if (request_id)
        g_string_append_printf(line, "[%s] ", request_id);
    if (!g_str_equal(level, "info"))
        g_string_append_printf(line, "%s: ", level);
    append_escaped(line, message);
}

/* A JSON line also includes the members of FIELDS, which this modifies. */
static void write_line(const char *level, const char *message, json_object *fields)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ");
    g_autoptr(GString) line = g_string_new(NULL);

    if (as_json) {
        message_set_string(fields, "time", time);
        message_set_string(fields, "level", level);
        message_set_string(fields, "request", request_id);
        message_set_string(fields, "message", message);

        g_autofree char *text = g_utf8_make_valid(message_text(fields, NULL), -1);
        g_string_assign(line, text);
    } else {
        append_text(line, time, level, message);
    }
    fprintf(stderr, "%s\n", line->str);
}

static void handle(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *message,
                   void *unused G_GNUC_UNUSED)
{
    auto_json json_object *fields = json_object_new_object();

    if (level & G_LOG_LEVEL_MESSAGE)
        write_line("info", message, fields);
    else if (!(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)))
        write_line(level & G_LOG_LEVEL_WARNING ? "warning" : "error", message, fields);
}

void log_configure(const char *format, const char *requests)
{
    as_json = g_str_equal(format, "json");
    with_requests = g_str_equal(requests, "yes");
    g_log_set_default_handler(handle, NULL);
}

void log_begin_request(const char *id)
{
    request_id = id;
}

/* The query is left out, since it may hold a token. */
void log_end_request(const char *method, const char *path, unsigned status, int64_t elapsed_us)
{
    if (with_requests) {
        auto_json json_object *fields = json_object_new_object();
        g_autofree char *message =
            g_strdup_printf("%s %s: %u in %ld ms", method, path, status, elapsed_us / 1000);

        message_set_string(fields, "method", method);
        message_set_string(fields, "path", path);
        message_set_int(fields, "status", status);
        message_set_int(fields, "elapsed_us", elapsed_us);
        write_line("info", message, fields);
    }
    request_id = NULL;
}
