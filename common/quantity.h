/* Sizes and durations as people type and read them. Letter case and spaces do not matter. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "512M", "2GiB", "2 gb", "1.5G". Every unit is a power of 1024. Only 0 may come without one. */
bool quantity_parse_size(const char *text, int64_t *bytes, GError **error);

/* "500ms", "90s", "1h30m", "2 minutes", "7d". A number alone counts seconds. */
bool quantity_parse_duration(const char *text, int64_t *milliseconds, GError **error);

/* "512 MB", "1.5 GB": rounded to a tenth of the unit. The caller frees the result. */
char *quantity_format_size(int64_t bytes);

/* "1h30m", "500ms": exact, and "0s" for zero or less. The caller frees the result. */
char *quantity_format_duration(int64_t milliseconds);
