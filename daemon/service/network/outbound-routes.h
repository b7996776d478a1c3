/*
 * Which worker answers a sandbox's HTTP requests to which hosts:
 *
 *   {"api.example.com": "signer", "*.example.com:443": "mock"}
 *
 * A host is a pattern, as in a rule. Routes never change, so any thread may use them.
 */
#pragma once

#include "common/message.h"
#include "daemon/service/network/pattern.h"

enum {
    MAX_OUTBOUND_ROUTES = 64
};

typedef struct OutboundRoutes OutboundRoutes;

/* From the object above, which may be NULL. */
OutboundRoutes *outbound_routes_from_json(json_object *description, GError **error);

/* From a row's text, which is NULL if it has none. */
OutboundRoutes *outbound_routes_from_text(const char *text);
void outbound_routes_free(OutboundRoutes *routes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutboundRoutes, outbound_routes_free)

/* The worker of the narrowest route that matches, or NULL. The routes own its name. ANY_PORT
 * matches every port. */
const char *outbound_routes_find(const OutboundRoutes *routes, const Destination *destination);
