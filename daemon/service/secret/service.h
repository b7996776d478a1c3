/* Gives sandboxes the use of secrets. All that a guest gets is placeholders and a certificate. */
#pragma once

#include "daemon/service/network/egress.h"
#include "daemon/service/sandbox-api.h"
#include "daemon/service/secret/injector.h"
#include "daemon/service/network/inspector.h"

/* Add it after the network's service, whose policy it extends. */
void secret_service_add(Sandboxes *sandboxes, Secrets *secrets, Egress *egress);

extern const SecretSource sandbox_secrets;

/* The `intercept` of the NetworkOptions. */
bool sandbox_inject_secrets(void *sandbox, const Destination *destination, Interceptor *interceptor,
                            GError **error);

/* Replaces its header rules, for the connections that it makes from now on. See grants.h. */
bool sandbox_set_header_rules(Sandbox *sandbox, const Actor *actor, json_object *rules,
                              GError **error);
