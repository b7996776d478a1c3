/* One sandbox's outbound network: its policy, its limits and its open connections. Any thread may
 * call. */
#pragma once

#include "daemon/guest/outbound.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/network/reporter.h"
#include "daemon/service/sandbox-api.h"

typedef struct SandboxEgress SandboxEgress;

typedef struct {
    Egress *egress;
    ProxySupervisor *proxy;
    Events *events;

    void (*count_sent)(void *sandbox, int64_t bytes);

    /* Fills in INTERCEPTOR, which is zeroed, if requests to DESTINATION are to get headers. */
    bool (*intercept)(void *sandbox, const Destination *destination, Interceptor *interceptor,
                      GError **error);
} NetworkOptions;

/* Takes POLICY. OPTIONS and OWNER must outlive the result. */
SandboxEgress *sandbox_egress_new(const NetworkOptions *options, Sandbox *owner, Policy *policy);
void sandbox_egress_free(SandboxEgress *sandbox);

/* Takes POLICY, unless it is NULL. Either way, it then cuts the connections that the policy or the
 * tenant's cap no longer allows. */
void sandbox_egress_apply_policy(SandboxEgress *sandbox, Policy *policy);

/* Cuts every connection, and then serves the requests of GUEST, unless that is NULL. */
void sandbox_egress_attach(SandboxEgress *sandbox, Guest *guest);
