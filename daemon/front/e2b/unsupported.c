#include "daemon/front/e2b/unsupported.h"

static bool is_empty(json_object *value)
{
    return (json_object_is_type(value, json_type_object) && !json_object_object_length(value)) ||
           (json_object_is_type(value, json_type_array) && !json_object_array_length(value));
}

static bool is_true(json_object *value)
{
    return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

static const struct {
    const char *option;
    bool (*is_served)(json_object *value);
    const char *message;
} unsupported[] = {
    {"pausedRetentionSeconds", is_empty,
     "hutch has no paused retention (pausedRetentionSeconds): a paused sandbox stays until it is "
     "killed"},
    {"iam", is_empty, "hutch does not serve workload identity (iam) tokens"},
    /* Starts as the clients' own error does, which programs may look for. */
    {"mcp", is_empty, "Failed to start MCP gateway: hutch does not serve MCP"},

    /* These are members of `network`. */
    {"egressProxy", is_empty,
     "hutch has no egressProxy for one sandbox: the daemon's setting `proxy` serves all"},
    {"httpsPorts", is_empty,
     "hutch does not speak HTTPS to a sandbox's ports (httpsPorts): serve plain HTTP there, or use "
     "`hutch forward`"},
    {"dnsServers", is_empty,
     "hutch lets a sandbox reach no DNS servers (dnsServers): leave them out, as hutch itself "
     "resolves the names in allowOut"},
    {"exposeLocalhostPorts", is_true,
     "hutch cannot keep URLs from servers that listen on loopback (exposeLocalhostPorts): leave "
     "allowPublicTraffic off, and they need the traffic token"},
};

bool check_options_supported(json_object *options, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++) {
        json_object *value = json_object_object_get(options, unsupported[i].option);

        if (value && !unsupported[i].is_served(value))
            return fail(error, ERROR_UNSUPPORTED, "%s", unsupported[i].message);
    }
    return true;
}
