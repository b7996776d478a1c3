/* The options for the URLs that getHost() gives. They hold for every port of a sandbox. */
#pragma once

#include "daemon/front/e2b/routes.h"

/* Reads them from the `network` of a request to create, whose body has been read. */
bool traffic_read(E2bContext *context, ExposureSpec *spec, GError **error);

/* Fails if an update of the network names one, since that would not change it. */
bool traffic_check_absent(json_object *network, GError **error);

/* For a sandbox that has just been made. */
bool traffic_apply(E2bContext *context, Sandbox *sandbox, const ExposureSpec *spec, GError **error);

/* Gives each of FORKS the options of the request's sandbox. */
bool traffic_inherit(E2bContext *context, const GPtrArray *forks, GError **error);

/* Adds them to a sandbox's description, with the URLs' domain and the traffic token that goes with
 * ACCESS. */
void traffic_describe(const E2bContext *context, Sandbox *sandbox, const TokenRow *access,
                      json_object *description);
