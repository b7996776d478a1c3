/* The /v1 API of docs/api.md. */
#pragma once

#include "daemon/build/build.h"
#include "daemon/front/dashboard/dashboard.h"
#include "daemon/front/http/request.h"
#include "daemon/front/preview/previews.h"
#include "daemon/runtime/vm/vm.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/service/audit/audit.h"
#include "daemon/service/monitor/metrics.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/secret/secrets.h"

typedef struct {
    Sandboxes *sandboxes;
    Templates *templates;
    Builds *builds;
    Tenants *tenants;
    Secrets *secrets;
    Events *events;
    Audit *audit;
    Meter *meter;
    Metrics *metrics;
    Egress *egress;
    Previews *previews;
    Dashboard *dashboard;
    const Hypervisor *hypervisor;
    Runtime *vm;
    char *listen;         /* the network listener's address, or NULL */
    char *monitor_listen; /* the same for the monitoring listener */
    gid_t group;          /* whose members may use the management socket, or -1 */
    bool has_tls;

    /* For E2B's routes alone. */
    struct PendingBuilds *pending_builds;
    struct Signers *signers;
    bool ports_are_public; /* those of a sandbox whose creator does not say */
} Api;

/* The RequestHandler of the management socket. CONTEXT is an Api. */
void api_serve_socket(Request *request, void *context);

/* The RequestHandler of the monitoring listener, which asks for no key. CONTEXT is an Api. */
void api_serve_monitor(Request *request, void *context);

/* The RequestHandler of the operator's dashboard. CONTEXT is an Api. */
void api_serve_dashboard(Request *request, void *context);

/* Serves a request from the network, for the tenant whose key it bears. */
void api_serve_tenant(Request *request, const Api *api);

/* An array of Findings about the host, without the self-test. */
GArray *api_examine(const Api *api);
