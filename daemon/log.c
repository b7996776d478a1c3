#include "daemon/log.h"

#include <glib.h>
#include <stdio.h>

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

static void write_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *message,
                       void *unused G_GNUC_UNUSED)
{
    if (level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO))
        return;

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ ");
    g_autoptr(GString) line = g_string_new(time);

    if (!(level & G_LOG_LEVEL_MESSAGE))
        g_string_append(line, level & G_LOG_LEVEL_WARNING ? "warning: " : "error: ");
    append_escaped(line, message);
    fprintf(stderr, "%s\n", line->str);
}

void log_start(void)
{
    g_log_set_default_handler(write_line, NULL);
}
