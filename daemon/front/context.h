/* The state of one request to /v1 or to E2B's API, and the steps that their handlers share. */
#pragma once

#include "common/fields.h"
#include "daemon/build/build.h"
#include "daemon/front/dashboard/dashboard.h"
#include "daemon/front/http/request.h"
#include "daemon/front/preview/previews.h"
#include "daemon/runtime/vm/vm.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/service/audit/audit.h"
#include "daemon/service/dataset/datasets.h"
#include "daemon/service/monitor/metrics.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/secret/secrets.h"
#include "daemon/service/workspace/view.h"

/* The parts of the daemon that handlers call. */
typedef struct {
    Sandboxes *sandboxes;
    Templates *templates;
    Datasets *datasets;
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
    Runtime *vm, *isolates;
    char *listen;         /* the network listener's address, or NULL */
    char *monitor_listen; /* the same for the monitoring listener */
    gid_t group;          /* whose members may use the management socket, or -1 */
    bool has_tls;

    /* For E2B's routes alone. */
    struct PendingBuilds *pending_builds;
    struct Signers *signers;
    bool ports_are_public; /* those of a sandbox whose creator does not say */
} Api;

/* What a handler leaves here is released by context_clear(). */
typedef struct Context Context;
struct Context {
    const Api *api;
    Request *request;
    GStrv segments; /* what the route's stars matched */

    /* The caller. With a token or a signed URL, its key is the one that was given the token. */
    KeyUse *key_use;
    const char *scope; /* its tenant, or NULL for the operator */
    Actor actor;
    Author author;                /* those two, as workspaces take them */
    const SandboxRow *controller; /* the isolate that asks through a binding, or NULL */

    Sandbox *sandbox; /* the one that the request names */
    Session *session; /* after context_begin_session() */

    Workspace *workspace; /* the one that the request names */
    char *path;           /* in that workspace, cleaned */
    View *view;           /* these two after context_open_version() */
    Version *version;

    /* /v1 alone. Set by a handler whose streamed reply has a way to carry an error. */
    bool (*write_event)(Context *context, json_object *event, GError **error);

    struct E2bState *e2b; /* E2B alone */
};

void context_clear(Context *context);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Context, context_clear)

/* Replies and returns true, or sets an error. */
typedef bool Handler(Context *context, GError **error);

/* Takes USE, which is NULL after a failure, and confines the request to its tenant. */
bool context_set_key_use(Context *context, KeyUse *use);

/* The last step in identifying the caller: reads its task and step, and fills in `author`. */
bool context_read_labels(Context *context, GError **error);

/* Read the body or the query into TARGET. With no FIELDS, they check that it is empty. */
bool context_read_body(Context *context, const Field *fields, void *target, GError **error);
bool context_read_query(Context *context, const Field *fields, void *target, GError **error);

/* This may wake the sandbox, so call it once the request is known to be well-formed. */
bool context_begin_session(Context *context, GError **error);

/* The same, for a request that an isolate can serve too. */
bool context_begin_any_session(Context *context, GError **error);

Workspaces *context_workspaces(const Context *context);
bool context_open_version(Context *context, int64_t number, GError **error);

/* Takes BODY. Fails if that is NULL, as it is after a failure. */
bool context_reply(Context *context, unsigned status, json_object *body);
bool context_reply_empty(Context *context);

/* Replies with an array that has DESCRIBE(context, item) for each item. NULL ITEMS fail. */
typedef json_object *(*Describe)(Context *context, void *item);
bool context_reply_list(Context *context, unsigned status, const GPtrArray *items,
                        Describe describe);

/* Before *ERROR is sent: replaces a lost link with its cause, and logs a failure of hutch's own. */
void context_explain(Context *context, GError **error);
