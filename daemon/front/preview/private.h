/* What the files in this directory share. */
#pragma once

#include "daemon/front/preview/previews.h"
#include "daemon/front/preview/rewrite.h"
#include "daemon/sandbox/tokens.h"

struct Previews {
    PreviewsOptions options;
    Store *store;
    Sandboxes *sandboxes;
    Workers *workers;
    Tenants *tenants;
    InboundTable *inbound;
    Site site;

    /* Held by a change of an exposure, across its commit. No visitor waits for it. */
    GMutex changing;
    bool has_listener;

    /* Held from reading an exposure until the visitor's connection is reserved, and while
     * connections are closed. So no visitor gets in on an exposure that has just been removed. It
     * also guards the site's port. */
    GMutex lock;
};

#define HOLD_EXPOSURES(previews) \
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(previews)->lock)

/* previews.c: the token that opens ROW's port for the holder of ACCESS, which is one of SANDBOX's
 * tokens. The caller frees it. */
char *exposure_token(const ExposureRow *row, const Sandbox *sandbox, const TokenRow *access);

/* Of a sandbox's rows, the port's own or else that for every port. It may be NULL. */
const ExposureRow *exposures_rule(const GPtrArray *rows, int64_t port);

/* Sends a browser on to the request's URL without its token, and returns true. If that IS_VALID,
 * the browser gets it as a cookie. */
bool previews_redirect(const Previews *previews, Request *request, const ProxyRequest *proxied,
                       bool is_valid);

/* serve.c and serve-worker.c */
void previews_serve_port(Previews *previews, Request *request, const PortName *name);
void previews_serve_worker(Previews *previews, Request *request, const char *id);

/* error-page.c: these answer with a page for a browser, and otherwise with JSON that E2B's clients
 * know. */
void error_page_send(Request *request, bool as_page, const PortName *name, const GError *error);
void error_page_send_for_worker(Request *request, bool as_page, const GError *error);
