/*
 * The host's side of env.WORKSPACE and env.SANDBOXES: a few of /v1's routes, served on each
 * isolate's own socket. The socket says who asks. service/binding/bindings.js is the client.
 */
#pragma once

#include "daemon/front/context.h"

/* Only before sandboxes_start(). API must outlive the sandboxes. */
bool bindings_service_add(Sandboxes *sandboxes, const Api *api, GError **error);
