/*
 * URLs for the servers in sandboxes, and for workers. Any thread may call.
 *
 * Only the Host header decides whether a request is for a preview. If it is, it goes to the guest
 * whatever its path. So a guest's page never has the origin of the API or of another port.
 */
#pragma once

#include "daemon/front/http/server.h"
#include "daemon/front/preview/inbound.h"
#include "daemon/front/preview/site.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/store/exposure-rows.h"
#include "daemon/worker/workers.h"

enum {
    MAX_EXPOSURES_PER_SANDBOX = 64
};

typedef struct Previews Previews;

typedef struct {
    const char *domain; /* see site_read() */
    const char *state_dir;
    /* The network listener's address. Without one, previews get a listener of their own on
     * loopback, once the first port is exposed or worker deployed. */
    const char *listen;
    ServerOptions server;
} PreviewsOptions;

/* Borrows the options' texts. */
Previews *previews_open(Store *store, Sandboxes *sandboxes, Tenants *tenants,
                        const PreviewsOptions *options, GError **error);

InboundTable *previews_inbound(const Previews *previews);

/* The sandbox and port that the request's host stands for. */
PortName previews_name_of(const Previews *previews, const Request *request);

/* What follows PORT-ID. in the previews' hosts, for the client of REQUEST. The caller frees it. */
char *previews_domain_for(const Previews *previews, const Request *request);

/* Answers the request, if its host is a worker's or that of a port that is not reserved. */
bool previews_serve(Previews *previews, Request *request);

/* For the server's `may_run_inline`. */
bool previews_may_run_inline(const Previews *previews, const Request *request);

/* Opens the listener on loopback, if there is none yet. */
bool previews_listen(Previews *previews, GError **error);

typedef struct {
    int64_t port; /* or EVERY_PORT */
    bool is_public;
    const char *host; /* as in ExposureRow. ${PORT} in it stands for the port */
} ExposureSpec;

bool exposure_spec_check(const ExposureSpec *spec, GError **error);

/* The row has ACTOR's token, which stays the same if the port is exposed already. Making a public
 * port private closes its open connections, and so does previews_unexpose(). */
ExposureRow *previews_expose(Previews *previews, Sandbox *sandbox, const Actor *actor,
                             const ExposureSpec *spec, GError **error);
bool previews_unexpose(Previews *previews, Sandbox *sandbox, const Actor *actor, int64_t port,
                       GError **error);

/* Arrays that own their ExposureRows, by port. A port that a revoked key made public is private.
 * Only the tokens from previews_list_for() may be shown, since they are ACTOR's own. */
GPtrArray *previews_list(Previews *previews, Sandbox *sandbox, GError **error);
GPtrArray *previews_list_for(Previews *previews, Sandbox *sandbox, const Actor *actor,
                             GError **error);

/* The row for exactly that port in such an array, or NULL. */
const ExposureRow *exposures_find(const GPtrArray *rows, int64_t port);

/* Adds to OBJECT its port and options, but not its token. */
void exposure_describe(const ExposureRow *row, json_object *object);

/* It holds the token unless the port is public. The caller frees it. */
char *previews_url(Previews *previews, const ExposureRow *row);

/* The same for a worker. Without a TOKEN, the URL has none. */
char *previews_worker_url(Previews *previews, const Worker *worker, const char *token);
