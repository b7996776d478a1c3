/* Reads and writes the kernel's small text files in /proc, /sys and cgroups. Failures are negative
 * errnos. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads as much as fits in TEXT, and ends it with a zero byte. */
int knob_read(int directory, const char *name, char *text, size_t size);

int knob_write(int directory, const char *name, const char *text);
int knob_write_number(int directory, const char *name, int64_t number);

/* Returns the number after KEY, or 0 if KEY is missing. KEY starts a line of TEXT, and includes its
 * separator. */
int64_t knob_field(const char *text, const char *key);
