/*
 * Makes a guest trust hutch's certificate authority if, and only if, its TLS could be read: because
 * of its rules, its tenant's cap, its secrets or its outbound workers.
 *
 * A sandbox's variables record that this is done. A guest that lacks it gets it at once or when it
 * next runs, and in any case before its next command.
 */
#pragma once

#include "daemon/service/network/authority.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/sandbox-api.h"

typedef struct {
    Authority *authority;
    Egress *egress;

    /* Called with the operation lock, when a sandbox that runs has been given the variables. */
    void (*variables_changed)(Sandbox *sandbox);
} TrustOptions;

/* Add it after the services that fill in a row's network, secrets and outbound workers. */
void trust_service_add(Sandboxes *sandboxes, const TrustOptions *options);

/* Call this once any of those, or the cap, has changed. It does not wait for the guest. */
void sandbox_review_trust(Sandbox *sandbox);
