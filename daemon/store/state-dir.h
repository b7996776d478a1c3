/* The state directory as a whole: its format version and its lock. */
#pragma once

#include "common/errors.h"

/* Creates the directory if need be, and locks it for as long as this process lives. Refuses one
 * that another daemon holds or that a newer release wrote. */
bool state_dir_claim(const char *path, GError **error);
