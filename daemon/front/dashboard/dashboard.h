/*
 * The operator's access to the dashboard. Any thread may call.
 *
 * It has its own listener on loopback, which is opened when the first URL is issued. So the
 * operator's token does not work at the network listener, and no guest's page ever shares an origin
 * with that token.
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

/* Whether the request names a loopback host. A request made by DNS rebinding does not. */
bool dashboard_is_addressed(const Request *request);

/* Checks the request's host and token, and that its route is one that the pages use. */
TokenUse *dashboard_admit(Dashboard *dashboard, Request *request, GError **error);
