/* The API that E2B's SDKs speak. */
#pragma once

#include "daemon/build/build.h"
#include "daemon/front/e2b/signers.h"
#include "daemon/front/e2b/template-bookings.h"
#include "daemon/front/http/request.h"
#include "daemon/front/preview/previews.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/service/audit/audit.h"
#include "daemon/service/network/egress.h"

typedef struct {
    Sandboxes *sandboxes;
    Templates *templates;
    Builds *builds;
    Bookings *bookings;
    Signers *signers;
    Egress *egress;
    Tenants *tenants;
    Events *events;
    Audit *audit;
    Previews *previews;
    bool has_tls;
    bool ports_are_public; /* those of a sandbox whose creator does not say */
} E2b;

void e2b_serve(Request *request, const E2b *e2b);
