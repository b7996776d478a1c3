/* The kernel's small text files, in /proc, /sys and cgroups. Failures are negative errnos. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads as much as fits in TEXT, and ends it with a zero byte. */
int knob_read(int directory, const char *name, char *text, size_t size);

int knob_write(int directory, const char *name, const char *text);
int knob_write_number(int directory, const char *name, int64_t number);

/* The number after KEY, which starts a line of TEXT and includes its separator. 0 without one. */
int64_t knob_field(const char *text, const char *key);
