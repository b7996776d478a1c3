/*
 * Posts events to the operator's address, in order, signed as the Standard Webhooks specification
 * says. The audit trail is its queue, so a receiver or a daemon that is down loses nothing.
 */
#pragma once

#include "daemon/service/audit/audit.h"

/* Its texts must last as long as the daemon. */
typedef struct {
    const char *state_dir;
    const char *url, *secret_file;
    const char *types; /* as in an AuditQuery */
} WebhookOptions;

/* Checks the options, and starts a thread. */
bool webhook_start(Audit *audit, Events *events, const WebhookOptions *options, GError **error);
