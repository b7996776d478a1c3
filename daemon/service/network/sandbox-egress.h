/* One sandbox's outbound network: its policy, its limits and its open connections. Any thread may
 * call. */
#pragma once

#include "daemon/guest/outbound.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/network/forwarder.h"
#include "daemon/service/network/inspector.h"
#include "daemon/service/network/outbound-routes.h"

typedef struct SandboxEgress SandboxEgress;

/* A sandbox's request to a host that a worker answers for. */
typedef struct {
    const char *worker; /* its name */
    HttpHead *head;     /* whose target is the whole URL */
    Forwarder *forwarder;
    int cancel_fd; /* it is hung up if the sandbox gives up */
} WorkerRequest;

typedef struct {
    Egress *egress;
    ProxySupervisor *proxy;
    Events *events;
    Authority *authority;
    const SecretSource *secrets;

    void (*count_sent)(void *sandbox, int64_t bytes);

    /* Has REQUEST's forwarder forward it to the worker. The sandbox may be shown the error. */
    ForwardOutcome (*ask_worker)(void *sandbox, const WorkerRequest *request, GError **error);
} NetworkOptions;

/* Has the rules and routes of ROW. OPTIONS and OWNER must outlive the result. */
SandboxEgress *sandbox_egress_new(const NetworkOptions *options, Sandbox *owner,
                                  const SandboxRow *row);
void sandbox_egress_free(SandboxEgress *sandbox);

/* Takes POLICY, unless it is NULL. Either way, it then cuts the connections that the policy or the
 * tenant's cap no longer allows. */
void sandbox_egress_apply_policy(SandboxEgress *sandbox, Policy *policy);

/* Cuts every connection, and then serves the requests of GUEST, unless that is NULL. */
void sandbox_egress_attach(SandboxEgress *sandbox, Guest *guest);

void sandbox_egress_attach_engine(SandboxEgress *sandbox, Engine *engine);
