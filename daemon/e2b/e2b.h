/* The API that E2B's SDKs speak. */
#pragma once

#include "daemon/audit/audit.h"
#include "daemon/http/request.h"
#include "daemon/sandbox/sandboxes.h"

typedef struct {
    Sandboxes *sandboxes;
    Templates *templates;
    Tenants *tenants;
    Events *events;
    Audit *audit;
    const char *domain;
} E2b;

void e2b_serve(Request *request, const E2b *e2b);
