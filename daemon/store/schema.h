/* The database's schema, as the steps that lead to it. */
#pragma once

#include <stddef.h>

/* Step N takes a database from version N to N + 1. Released steps never change. */
extern const char *const schema_steps[];
extern const size_t schema_version;
