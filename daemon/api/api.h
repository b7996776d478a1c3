/* The /v1 API of docs/api.md. */
#pragma once

#include "daemon/http/request.h"
#include "daemon/sandbox/sandboxes.h"

typedef struct {
    Sandboxes *sandboxes;
    const Templates *templates;
    const Host *host;
    gid_t group; /* whose members may use the management socket, or -1 */
} Api;

/* The RequestHandler of the management socket. CONTEXT is an Api. */
void api_serve_socket(Request *request, void *context);
