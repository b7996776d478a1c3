/* Gives each sandbox its outbound network. Any thread may call. */
#pragma once

#include "daemon/service/network/sandbox-egress.h"

void network_service_add(Sandboxes *sandboxes, const NetworkOptions *options);

/* Both hold for a running sandbox at once, and cut the connections that are no longer allowed. */
bool sandbox_set_network(Sandbox *sandbox, const Actor *actor, const Policy *policy,
                         GError **error);
bool sandbox_amend_network(Sandbox *sandbox, const Actor *actor, const Amendment *amendment,
                           GError **error);

/* The same for all the tenant's sandboxes. CAP is as for egress_set_cap(). */
bool sandboxes_cap_network(Sandboxes *sandboxes, const Actor *actor, const char *tenant,
                           Policy *cap, GError **error);

/* Cuts the connections in SCOPE that the Egress no longer allows. */
void sandboxes_review_network(Sandboxes *sandboxes, const char *scope);
