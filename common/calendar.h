/* Dates and times as people type them. They are in UTC unless they name a zone. */
#pragma once

#include "common/errors.h"

#include <stdint.h>

enum {
    HOUR_MS = 60 * 60 * 1000,
    DAY_MS = 24 * HOUR_MS,
};

/* "2026-03-01T12:00:00Z", "2026-03-01 12:00", "2026-03-01", "2026-03", "today", "yesterday", or a
 * duration before NOW such as "90m". Times are milliseconds since 1970. */
bool calendar_parse(const char *text, int64_t now, int64_t *moment, GError **error);

int64_t calendar_month_start(int64_t moment);
