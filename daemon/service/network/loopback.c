#include "daemon/service/network/loopback.h"

IpAddress loopback_address(size_t index)
{
    static const char *const texts[LOOPBACK_ADDRESSES] = {"127.0.0.1", "::1"};
    IpAddress address;

    address_parse(texts[index], &address);
    return address;
}

static char *format_ports(const Pattern *pattern)
{
    if (pattern->first_port == pattern->last_port)
        return g_strdup_printf("%u", pattern->first_port);
    if (pattern_has_all_ports(pattern))
        return g_strdup("PORT");
    return g_strdup_printf("%u-%u", pattern->first_port, pattern->last_port);
}

/* Whether the operator has opened the host's loopback at any of the pattern's ports. */
static bool is_opened(const EffectivePolicy *effective, const Pattern *pattern)
{
    g_autofree char *rule =
        g_strdup_printf(HOST_NAME ":%u-%u", pattern->first_port, pattern->last_port);
    g_autoptr(Policy) alone = policy_allowing(rule, NULL);
    EffectivePolicy only_this = {alone, alone, effective->internal};

    for (size_t i = 0; i < LOOPBACK_ADDRESSES; i++) {
        IpAddress address = loopback_address(i);
        Destination host = {.host = HOST_NAME, .port = ANY_PORT};

        if (effective_policy_decide(&only_this, &host, &address).kind == VERDICT_ALLOWED)
            return true;
    }
    return false;
}

static bool check_pattern(const Pattern *pattern, const void *effective, GError **error)
{
    g_autofree char *ports = format_ports(pattern);

    if (pattern_is_loopback(pattern))
        return fail(error, ERROR_INVALID,
                    "in a sandbox, that is the sandbox itself, which needs no rule. For a service "
                    "on the host, allow " HOST_NAME ":%s and connect to that name. The daemon "
                    "needs the setting allow-private = " HOST_NAME ":%s",
                    ports, ports);
    if (g_str_equal(pattern->name, HOST_NAME) && !is_opened(effective, pattern))
        return fail(error, ERROR_DENIED,
                    "the host is closed to sandboxes until the daemon has the setting "
                    "allow-private = " HOST_NAME ":%s",
                    ports);
    return true;
}

bool loopback_check_rules(const EffectivePolicy *effective, GError **error)
{
    return policy_check_each(effective->policy, check_pattern, effective, error);
}
