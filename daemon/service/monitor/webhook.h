/*
 * Posts events to the operator's URL, in order, signed according to the Standard Webhooks
 * specification. The audit trail serves as the queue, so no event is lost while the receiver or the
 * daemon is down.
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
