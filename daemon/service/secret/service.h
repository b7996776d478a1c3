/* Gives sandboxes the use of secrets. All that a guest gets is placeholders. */
#pragma once

#include "daemon/service/network/egress.h"
#include "daemon/service/network/inspector.h"
#include "daemon/service/secret/secrets.h"

/* Add it after the network's service, whose policy it extends. */
void secret_service_add(Sandboxes *sandboxes, Secrets *secrets, Egress *egress);

extern const SecretSource sandbox_secrets;

/* Replaces its header rules, for the connections that it makes from now on. See grants.h. */
bool sandbox_set_header_rules(Sandbox *sandbox, const Actor *actor, json_object *rules,
                              GError **error);
