/* One sandbox's outbound network: its policy, its limits and its open connections. Any thread may
 * call. */
#pragma once

#include "daemon/guest/outbound.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/network/reporter.h"

typedef struct SandboxEgress SandboxEgress;

/* What it needs from its sandbox. All of this must outlive it. */
typedef struct {
    const char *tenant;
    EmitEvent emit;
    void (*count_sent)(void *context, int64_t bytes);
    /* Fills in INTERCEPTOR, which is zeroed, if requests to DESTINATION are to get headers. */
    bool (*intercept)(void *context, const Destination *destination, Interceptor *interceptor,
                      GError **error);
    void *context;
} SandboxEgressOwner;

/* Takes POLICY. */
SandboxEgress *sandbox_egress_new(Egress *egress, ProxySupervisor *supervisor,
                                  const SandboxEgressOwner *owner, Policy *policy);
void sandbox_egress_free(SandboxEgress *sandbox);

/* Takes POLICY, unless it is NULL. Either way, it then cuts the connections that the policy or the
 * tenant's cap no longer allows. */
void sandbox_egress_apply_policy(SandboxEgress *sandbox, Policy *policy);

/* Cuts every connection. Call it when the guest is gone. */
void sandbox_egress_close_all(SandboxEgress *sandbox);

/* Takes STREAM, which the guest has opened, and returns once its request is over. */
void sandbox_egress_serve(SandboxEgress *sandbox, Stream *stream);
