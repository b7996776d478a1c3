/* The options for the URLs that getHost() gives. They hold for every port of a sandbox. */
#pragma once

#include "daemon/e2b/routes.h"

/* Reads them from the `network` of a request to create, whose body has been read. */
bool traffic_read(E2bContext *context, ExposureSpec *spec, GError **error);

/* For a sandbox that has just been made. */
bool traffic_apply(E2bContext *context, Sandbox *sandbox, const ExposureSpec *spec, GError **error);

/* Gives each of FORKS the options of the request's sandbox. */
bool traffic_inherit(E2bContext *context, const GPtrArray *forks, GError **error);

/* Adds them to a sandbox's description, with the URLs' domain and token. */
void traffic_describe(const E2bContext *context, Sandbox *sandbox, json_object *description);
