#include "daemon/service/network/effective-policy.h"

/* Bounds the work of one look-up, whatever rules a tenant writes for one host. */
enum {
    MAX_PORTS_TRIED = 64
};

static const struct {
    const char *code, *cause;
} denials[] = {
    [VERDICT_NOT_ALLOWED] = {"not_allowed", "no rule allows it"},
    [VERDICT_DENIED_BY_RULE] = {"denied", "a rule denies it"},
    [VERDICT_CAPPED] = {"capped", "it is beyond the operator's cap on this tenant"},
    [VERDICT_INTERNAL] = {"internal", "its address is private or the host's own, which only the "
                                      "daemon's setting allow-private opens"},
};

void permit_clear(Permit *permit)
{
    g_clear_pointer(&permit->policy, policy_unref);
    g_clear_pointer(&permit->cap, policy_unref);
    g_clear_pointer(&permit->internal, policy_unref);
}

/* RESOLVED is NULL while the address is unknown. */
static const char *denying_rule(const Policy *policy, const Destination *named,
                                const Destination *resolved)
{
    return policy_denying_rule(policy, named)
               ?: (resolved ? policy_denying_rule(policy, resolved) : NULL);
}

static bool is_closed(const Permit *permit, const Destination *named, const Destination *resolved)
{
    return (address_is_internal(&resolved->address) || address_is_own(&resolved->address)) &&
           !policy_allowing_rule(permit->internal, named) &&
           !policy_allowing_rule(permit->internal, resolved);
}

static Verdict judge_port(const Permit *permit, const Destination *destination,
                          const IpAddress *address)
{
    Destination by_address = {.port = destination->port, .is_address = true};
    const Destination *resolved = destination->is_address ? destination : NULL;

    if (address) {
        by_address.address = *address;
        resolved = &by_address;
    }

    const char *denying = denying_rule(permit->policy, destination, resolved);
    const char *allowing = policy_allowing_rule(permit->policy, destination);
    if (denying)
        return (Verdict){VERDICT_DENIED_BY_RULE, denying};
    if (!allowing)
        return (Verdict){VERDICT_NOT_ALLOWED, NULL};
    if (denying_rule(permit->cap, destination, resolved) ||
        !policy_allowing_rule(permit->cap, destination))
        return (Verdict){VERDICT_CAPPED, NULL};
    if (resolved && is_closed(permit, destination, resolved))
        return (Verdict){VERDICT_INTERNAL, NULL};
    return (Verdict){VERDICT_ALLOWED, allowing};
}

static void list_first_ports(const Permit *permit, const Destination *destination, GArray *ports)
{
    policy_list_first_ports(permit->policy, destination, ports);
    policy_list_first_ports(permit->cap, destination, ports);
    policy_list_first_ports(permit->internal, destination, ports);
}

/* The verdict on the first port that is allowed, or else on the first that a rule would allow. Any
 * run of allowed ports starts where some rule begins or ends, so those are enough to try. */
static Verdict judge_host(const Permit *permit, Destination destination, const IpAddress *address)
{
    g_autoptr(GArray) ports = g_array_new(FALSE, FALSE, sizeof(unsigned));
    Verdict first = {VERDICT_NOT_ALLOWED, NULL};

    list_first_ports(permit, &destination, ports);
    if (address)
        list_first_ports(permit, &(Destination){.is_address = true, .address = *address}, ports);
    for (guint i = 0; i < MIN(ports->len, MAX_PORTS_TRIED); i++) {
        destination.port = g_array_index(ports, unsigned, i);

        Verdict verdict = judge_port(permit, &destination, address);
        if (verdict.kind == VERDICT_ALLOWED)
            return verdict;
        if (first.kind == VERDICT_NOT_ALLOWED)
            first = verdict;
    }
    return first;
}

Verdict permit_judge(const Permit *permit, const Destination *destination, const IpAddress *address)
{
    return destination->port == SOME_PORT ? judge_host(permit, *destination, address)
                                          : judge_port(permit, destination, address);
}

bool verdict_check(Verdict verdict, const Destination *destination, GError **error)
{
    return verdict.kind == VERDICT_ALLOWED || fail(error, ERROR_DENIED, "%s is out of reach: %s",
                                                   destination->host, verdict_cause(verdict));
}

const char *verdict_code(Verdict verdict)
{
    return denials[verdict.kind].code;
}

const char *verdict_cause(Verdict verdict)
{
    return denials[verdict.kind].cause;
}
