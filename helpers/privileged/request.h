/* The helper's parser. It makes no system call. */
#pragma once

#include "helpers/privileged/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether TEXT is a machine's id, and so safe as a file's name. */
bool request_is_id(const char *text);

/* What is wrong with a message of LENGTH bytes that came with FD_COUNT descriptors besides the
 * reply's socket, or NULL if its verb can rely on it. */
const char *request_check(const PrivilegedRequest *request, size_t length, size_t fd_count);
