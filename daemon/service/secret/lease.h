/* A value that an operator's command prints, kept in memory until it expires. Any thread may call.
 */
#pragma once

#include "common/errors.h"

#include <stdint.h>

typedef struct Lease Lease;

/* COMMAND is for sh. It prints the value, which is good for LIFETIME_MS, or an OAuth token reply,
 * which says for how long. */
Lease *lease_new(const char *command, int64_t lifetime_ms);
Lease *lease_ref(Lease *lease);
void lease_unref(Lease *lease);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_unref)

/* Runs the command if that is due: once, however many threads ask. The caller frees the value. An
 * error may quote the command's standard error, and so is only for the operator's eyes. */
char *lease_value(Lease *lease, GError **error);
