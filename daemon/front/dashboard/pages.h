/*
 * The dashboard's files, beneath /dashboard/. They hold no data, and so are served to anyone: the
 * page shows its credential to /v1, as any other client does.
 */
#pragma once

#include "daemon/front/http/request.h"

#define PAGES_PATH "/dashboard"

bool pages_have(const Request *request);

/* Answers a request that pages_have(). */
void pages_serve(Request *request);
