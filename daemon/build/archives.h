/* Reads what builds_add_archive() has stored, for a caller that is no build. */
#pragma once

#include "daemon/build/build.h"

/* Returns a descriptor, or -1. */
int builds_open_archive(Builds *builds, const char *scope, const char *digest, GError **error);
