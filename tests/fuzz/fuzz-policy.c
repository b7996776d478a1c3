/* The first line is a host and a path as a guest might name them, and the rest are rules. */
#include "daemon/service/network/policy.h"
#include "tests/fuzz/fuzz.h"

static void check_destination(const Policy *policy, const Destination *destination,
                              const char *path)
{
    Destination again;
    bool readable = destination_parse(destination->host, destination->port, &again, NULL);

    g_assert(readable && g_str_equal(again.host, destination->host));
    g_assert(again.is_address == destination->is_address);
    g_assert(strspn(again.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") == strlen(again.host));
    if (!policy)
        return;

    g_auto(OutboundRequest) request =
        outbound_request_parse((RequestLine){"GET", path, false, false});
    g_assert(!policy_rule_allowing_request(policy, destination, &request) ||
             policy_allowing_rule(policy, destination));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
    char *rules = strchrnul(text, '\n');
    g_autoptr(Policy) policy = policy_allowing(rules + (*rules != '\0'), NULL);
    Destination destination;

    *rules = '\0';

    const char *path = strchrnul(text, '/');
    g_autofree char *host = g_strndup(text, path - text);
    if (destination_parse(host, 443, &destination, NULL))
        check_destination(policy, &destination, path);
    if (policy) {
        g_autofree char *stored = policy_to_text(policy);
        g_autoptr(Policy) loaded = policy_from_text(stored);
        g_autofree char *again = policy_to_text(loaded);

        g_assert(g_str_equal(stored, again));
        g_assert(!policy_rule_beyond(policy, loaded) && !policy_rule_beyond(loaded, policy));
    }
    return 0;
}
