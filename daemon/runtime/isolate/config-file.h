/*
 * workerd's configuration in its binary form. Processes map that file and share its pages, while
 * parsing the text would leave each of them 700 KB larger.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/privsep/jails.h"

/* Has a jailed workerd compile TEXT into the new file PATH, by the DEADLINE. */
bool config_file_compile(Privileged *privileged, GBytes *text, const char *path, Deadline deadline,
                         GError **error);
