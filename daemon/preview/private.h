/* What the files in this directory share. */
#pragma once

#include "daemon/preview/previews.h"
#include "daemon/preview/rewrite.h"

struct Previews {
    PreviewsOptions options;
    Store *store;
    Sandboxes *sandboxes;
    Inlets *inlets;
    Site site;

    /* Held to change an exposure, and from reading one until the visitor has its inlet, so that
     * nobody slips in behind a cut. It also guards the site's port. */
    GMutex lock;
    bool has_listener;
};

#define HOLD_EXPOSURES(previews) \
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(previews)->lock)

/* previews.c: of a sandbox's rows, the port's own or else that for every port. It may be NULL. */
const ExposureRow *exposures_rule(const GPtrArray *rows, int64_t port);
bool exposures_are_public(const GPtrArray *rows, int64_t port);

/* proxy.c: passes a request to the guest, and the reply back. HEAD is from rewrite_request(). */
bool proxy_pass(Request *request, const Petition *petition, const char *head, Inlet *inlet,
                GError **error);

/* refusal.c: answers with a page for a browser, and otherwise with JSON that E2B's clients know. */
void refusal_send(Request *request, bool as_page, const PortName *name, const GError *error);
