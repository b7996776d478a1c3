/* Times by the calendar, in milliseconds since 1970, and as the APIs write them. */
#pragma once

#include "common/message.h"

#include <glib.h>

static inline int64_t now_ms(void)
{
    return g_get_real_time() / 1000;
}

/* Adds a time as an RFC 3339 string. 0 adds nothing. */
void timestamp_set(json_object *object, const char *key, int64_t milliseconds);

/* Parses an RFC 3339 time. A time without a zone is in UTC. */
bool timestamp_parse(const char *text, int64_t *milliseconds);
