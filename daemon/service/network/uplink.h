/* One sandbox's way out: its policy, its limits and its open connections. Any thread may call. */
#pragma once

#include "daemon/runtime/vm/agent/outbound.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/network/gateway.h"
#include "daemon/service/network/reporter.h"

typedef struct Uplink Uplink;

/* What an uplink needs of its sandbox, all of which must outlast it. */
typedef struct {
    const char *tenant;
    Emit emit;
    void (*count_sent)(void *context, int64_t bytes);
    /* gateway_open(), with the sandbox's part of the terms filled in. */
    Passage *(*open_passage)(void *context, PassageTerms terms, int upstream, GError **error);
    void *context;
} UplinkOwner;

/* Takes POLICY. */
Uplink *uplink_new(Egress *egress, const UplinkOwner *owner, Policy *policy);
void uplink_free(Uplink *uplink);

/* Takes POLICY, unless it is NULL. Either way, it then cuts the connections that the policy or the
 * tenant's cap no longer allows. */
void uplink_review(Uplink *uplink, Policy *policy);

/* For a guest that is gone: cuts every connection. */
void uplink_hang_up(Uplink *uplink);

/* Takes STREAM, which the guest has opened, and returns once its request is over. */
void uplink_serve(Uplink *uplink, Stream *stream);
