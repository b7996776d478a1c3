/* What hutchd knows of a jail. */
#pragma once

/* The one part of the host's files that a jail shows, read-only. */
#define JAIL_PROGRAMS "/usr"

#define JAIL_MAX_TASKS 256
