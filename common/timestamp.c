#include "common/timestamp.h"

#include <glib.h>

/* The last moment of the year 9999. A guest may claim any time for a file. */
#define LATEST_MS INT64_C(253402300799999)

void timestamp_set(json_object *object, const char *key, int64_t milliseconds)
{
    if (milliseconds == 0)
        return;
    milliseconds = CLAMP(milliseconds, 0, LATEST_MS);

    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(milliseconds / 1000);
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");
    g_autofree char *text = g_strdup_printf("%s.%03dZ", seconds, (int)(milliseconds % 1000));
    message_set_string(object, key, text);
}

bool timestamp_parse(const char *text, int64_t *milliseconds)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, utc);

    /* GLib reads the fraction as a double, which may fall just short of the millisecond. */
    if (time)
        *milliseconds =
            g_date_time_to_unix(time) * 1000 + (g_date_time_get_microsecond(time) + 1) / 1000;
    return time != NULL;
}
