/* The API that E2B's SDKs speak. */
#pragma once

#include "daemon/front/context.h"
#include "daemon/front/e2b/pending-builds.h"
#include "daemon/front/e2b/signers.h"

void e2b_serve(Request *request, const Api *api);
