#include "daemon/service/network/outbound-routes.h"

typedef struct {
    Pattern pattern;
    char *worker;
} Route;

struct OutboundRoutes {
    size_t count;
    Route each[];
};

void outbound_routes_free(OutboundRoutes *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        g_free(routes->each[i].worker);
    g_free(routes);
}

static bool read_host(const char *host, Pattern *pattern, GError **error)
{
    if (!pattern_parse(host, pattern, error))
        return false;
    return !pattern_is_loopback(pattern) ||
           fail(error, ERROR_INVALID,
                "in a sandbox that is the sandbox itself; use a name such as api.internal");
}

static bool is_same(const Pattern *a, const Pattern *b)
{
    return pattern_covers(a, b) && pattern_covers(b, a);
}

static bool add_route(OutboundRoutes *routes, const char *host, json_object *worker, GError **error)
{
    Route *route = &routes->each[routes->count];

    if (!json_object_is_type(worker, json_type_string) || !*json_object_get_string(worker))
        return fail(error, ERROR_INVALID, "it needs the name of a worker");
    if (!read_host(host, &route->pattern, error))
        return false;
    for (size_t i = 0; i < routes->count; i++)
        if (is_same(&routes->each[i].pattern, &route->pattern))
            return fail(error, ERROR_INVALID, "it is given twice");
    route->worker = g_strdup(json_object_get_string(worker));
    routes->count++;
    return true;
}

OutboundRoutes *outbound_routes_from_json(json_object *description, GError **error)
{
    int count = description ? json_object_object_length(description) : 0;

    if (count > MAX_OUTBOUND_ROUTES) {
        fail(error, ERROR_TOO_LARGE, "a sandbox has %d outbound hosts at most",
             MAX_OUTBOUND_ROUTES);
        return NULL;
    }

    g_autoptr(OutboundRoutes) routes = g_malloc0(sizeof(OutboundRoutes) + count * sizeof(Route));
    if (count == 0)
        return g_steal_pointer(&routes);
    json_object_object_foreach (description, host, worker) {
        if (!add_route(routes, host, worker, error)) {
            fail_within(error, "the outbound host '%.80s'", host);
            return NULL;
        }
    }
    return g_steal_pointer(&routes);
}

OutboundRoutes *outbound_routes_from_text(const char *text)
{
    auto_json json_object *description = text ? message_parse(text, strlen(text), NULL) : NULL;

    return outbound_routes_from_json(description, NULL) ?: outbound_routes_from_json(NULL, NULL);
}

/* Both match one destination. The host counts before the ports. */
static bool is_narrower(const Pattern *pattern, const Pattern *other)
{
    Pattern on_same_ports = *other;

    on_same_ports.first_port = pattern->first_port;
    on_same_ports.last_port = pattern->last_port;
    if (!is_same(pattern, &on_same_ports))
        return pattern_covers(&on_same_ports, pattern);
    return pattern->last_port - pattern->first_port < other->last_port - other->first_port;
}

const char *outbound_routes_find(const OutboundRoutes *routes, const Destination *destination)
{
    const Route *best = NULL;

    for (const Route *route = routes->each; route < routes->each + routes->count; route++) {
        bool matches = destination->port == ANY_PORT
                           ? pattern_matches_host(&route->pattern, destination)
                           : pattern_matches(&route->pattern, destination);

        if (matches && (!best || is_narrower(&route->pattern, &best->pattern)))
            best = route;
    }
    return best ? best->worker : NULL;
}
