/* The /v1 API of docs/api.md. */
#pragma once

#include "daemon/front/context.h"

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
