/* E2B's option `network`: what a sandbox may reach, and who may reach it. */
#pragma once

#include "daemon/front/e2b/routes.h"

typedef struct {
    Policy *policy;
    json_object *header_rules; /* as in secret/grants.h, or NULL */
    ExposureSpec inbound;      /* for the URLs that getHost() gives, at every port */
} E2bNetwork;

void network_clear(E2bNetwork *network);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(E2bNetwork, network_clear)

/* OPTIONS may be NULL. HAS_INTERNET stands for `allow_internet_access`. */
bool network_read(const Context *context, json_object *options, bool has_internet,
                  E2bNetwork *network, GError **error);

/* Applies the inbound options to a sandbox that has just been made. */
bool network_expose(Context *context, Sandbox *sandbox, const ExposureSpec *spec, GError **error);

/* Gives each of FORKS the inbound options of the request's sandbox. */
bool network_expose_forks(Context *context, const GPtrArray *forks, GError **error);

/* Adds the options to a sandbox's description. ROW is the sandbox's. */
void network_describe(const Context *context, Sandbox *sandbox, const SandboxRow *row,
                      json_object *reply);
