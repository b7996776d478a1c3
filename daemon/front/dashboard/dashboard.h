/*
 * The operator's way into the dashboard. Any thread may call.
 *
 * It is a listener of its own on loopback, which the first URL opens. So the operator's token is
 * worth nothing at the network listener, and nothing that a guest wrote is ever a page of the
 * origin that holds it.
 */
#pragma once

#include "daemon/front/dashboard/tokens.h"
#include "daemon/front/http/server.h"

typedef struct Dashboard Dashboard;

/* HANDLER gets each request to that listener, and must ask dashboard_admit() before it shows data.
 */
Dashboard *dashboard_new(const ServerOptions *options, RequestHandler handler, void *context);

/* A URL with a new token in its fragment, which a browser sends nowhere. The caller frees it. */
char *dashboard_issue_url(Dashboard *dashboard, int64_t expires_at, GError **error);

void dashboard_revoke_all(Dashboard *dashboard);

/* Whether the request names a loopback host. One from a page whose own name was made to resolve to
 * loopback does not. */
bool dashboard_is_addressed(const Request *request);

/* Checks the request's host and token, and that its route is one that the pages use. */
TokenUse *dashboard_admit(Dashboard *dashboard, Request *request, GError **error);
