/* Adds a sandbox's secrets to its outbound HTTP requests, by answering hutch-egress's questions. */
#pragma once

#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/sandbox-api.h"
#include "daemon/service/secret/secrets.h"

/* Fills in INTERCEPTOR if the sandbox has a secret or a header rule for DESTINATION, and otherwise
 * leaves it zeroed. Any thread may call. */
bool injector_attach(Secrets *secrets, Sandbox *sandbox, const Destination *destination,
                     Interceptor *interceptor, GError **error);
