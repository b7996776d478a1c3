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

EffectivePolicy effective_policy_copy(const EffectivePolicy *effective)
{
    return (EffectivePolicy){policy_ref(effective->policy), policy_ref(effective->cap),
                             policy_ref(effective->internal)};
}

void effective_policy_clear(EffectivePolicy *effective)
{
    g_clear_pointer(&effective->policy, policy_unref);
    g_clear_pointer(&effective->cap, policy_unref);
    g_clear_pointer(&effective->internal, policy_unref);
}

/* RESOLVED is NULL while the address is unknown. */
static const char *denying_rule(const Policy *policy, const Destination *named,
                                const Destination *resolved)
{
    return policy_denying_rule(policy, named)
               ?: (resolved ? policy_denying_rule(policy, resolved) : NULL);
}

static bool is_closed_internal(const EffectivePolicy *effective, const Destination *named,
                               const Destination *resolved)
{
    return (address_is_internal(&resolved->address) || address_is_own(&resolved->address)) &&
           !policy_allowing_rule(effective->internal, named) &&
           !policy_allowing_rule(effective->internal, resolved);
}

static Verdict decide_port(const EffectivePolicy *effective, const Destination *destination,
                           const IpAddress *address)
{
    Destination by_address = {.port = destination->port, .is_address = true};
    const Destination *resolved = destination->is_address ? destination : NULL;

    if (address) {
        by_address.address = *address;
        resolved = &by_address;
    }

    const char *denying = denying_rule(effective->policy, destination, resolved);
    const char *allowing = policy_allowing_rule(effective->policy, destination);
    if (denying)
        return (Verdict){VERDICT_DENIED_BY_RULE, denying};
    if (!allowing)
        return (Verdict){VERDICT_NOT_ALLOWED, NULL};
    if (denying_rule(effective->cap, destination, resolved) ||
        !policy_allowing_rule(effective->cap, destination))
        return (Verdict){VERDICT_CAPPED, NULL};
    if (resolved && is_closed_internal(effective, destination, resolved))
        return (Verdict){VERDICT_INTERNAL, NULL};
    return (Verdict){VERDICT_ALLOWED, allowing};
}

static void list_first_ports(const EffectivePolicy *effective, const Destination *destination,
                             GArray *ports)
{
    policy_list_first_ports(effective->policy, destination, ports);
    policy_list_first_ports(effective->cap, destination, ports);
    policy_list_first_ports(effective->internal, destination, ports);
}

/* A name may be looked up if any of its ports is allowed. A run of allowed ports always starts at
 * the edge of some rule, so only those ports are tried. If none is allowed, the verdict is that on
 * the first port that the sandbox has a rule for. */
static Verdict decide_host(const EffectivePolicy *effective, Destination destination,
                           const IpAddress *address)
{
    g_autoptr(GArray) ports = g_array_new(FALSE, FALSE, sizeof(unsigned));
    Verdict first = {VERDICT_NOT_ALLOWED, NULL};

    list_first_ports(effective, &destination, ports);
    if (address)
        list_first_ports(effective, &(Destination){.is_address = true, .address = *address}, ports);
    for (guint i = 0; i < MIN(ports->len, MAX_PORTS_TRIED); i++) {
        destination.port = g_array_index(ports, unsigned, i);

        Verdict verdict = decide_port(effective, &destination, address);
        if (verdict.kind == VERDICT_ALLOWED)
            return verdict;
        if (first.kind == VERDICT_NOT_ALLOWED)
            first = verdict;
    }
    return first;
}

Verdict effective_policy_decide(const EffectivePolicy *effective, const Destination *destination,
                                const IpAddress *address)
{
    return destination->port == ANY_PORT ? decide_host(effective, *destination, address)
                                         : decide_port(effective, destination, address);
}

/* The destination by its address, or as it is if that is unknown. */
static Destination bare(const Destination *destination, const IpAddress *address)
{
    return address
               ? (Destination){.port = destination->port, .is_address = true, .address = *address}
               : *destination;
}

static Inspection to_allow(const EffectivePolicy *effective, const Destination *destination)
{
    Inspection own = policy_inspection_to_allow(effective->policy, destination);
    Inspection capped = policy_inspection_to_allow(effective->cap, destination);

    return MAX(own, capped);
}

static Inspection to_deny(const EffectivePolicy *effective, const Destination *destination)
{
    Inspection own = policy_inspection_to_deny(effective->policy, destination);
    Inspection capped = policy_inspection_to_deny(effective->cap, destination);

    return MAX(own, capped);
}

/* If the guest may connect to the bare address, a closer look at its name gains nothing. */
Inspection effective_policy_inspection(const EffectivePolicy *effective,
                                       const Destination *destination, const IpAddress *address)
{
    Destination resolved = bare(destination, address);
    Inspection allowing = MAX(to_allow(effective, destination), INSPECT_NAME);
    Inspection denying = MAX(to_deny(effective, destination), to_deny(effective, &resolved));

    if (resolved.is_address && decide_port(effective, &resolved, NULL).kind == VERDICT_ALLOWED)
        allowing = MIN(allowing, to_allow(effective, &resolved));
    return MAX(allowing, denying);
}

static const char *rule_denying_request(const Policy *policy, const Destination *named,
                                        const Destination *resolved, const OutboundRequest *request)
{
    return policy_rule_denying_request(policy, named, request)
               ?: policy_rule_denying_request(policy, resolved, request);
}

Verdict effective_policy_decide_request(const EffectivePolicy *effective,
                                        const Destination *destination, const IpAddress *address,
                                        RequestLine line)
{
    g_auto(OutboundRequest) parsed = outbound_request_parse(line);
    const OutboundRequest *request = &parsed;
    Destination resolved = bare(destination, address);
    Verdict connection = decide_port(effective, destination, address);
    const char *denying = rule_denying_request(effective->policy, destination, &resolved, request);
    const char *allowing = policy_rule_allowing_request(effective->policy, destination, request);

    if (connection.kind != VERDICT_ALLOWED)
        return connection;
    if (denying)
        return (Verdict){VERDICT_DENIED_BY_RULE, denying};
    if (!allowing)
        return (Verdict){VERDICT_NOT_ALLOWED, NULL};
    if (rule_denying_request(effective->cap, destination, &resolved, request) ||
        !policy_rule_allowing_request(effective->cap, destination, request))
        return (Verdict){VERDICT_CAPPED, NULL};
    return (Verdict){VERDICT_ALLOWED, allowing};
}

bool effective_policy_is_narrowed(const EffectivePolicy *before, const EffectivePolicy *after,
                                  const Destination *destination, const IpAddress *address)
{
    Destination resolved = bare(destination, address);

    return policy_takes_requests_away(before->policy, after->policy, destination, &resolved) ||
           policy_takes_requests_away(before->cap, after->cap, destination, &resolved);
}

bool verdict_check(Verdict verdict, const Destination *destination, GError **error)
{
    return verdict.kind == VERDICT_ALLOWED || fail(error, ERROR_DENIED, "%s is out of reach: %s",
                                                   destination->host, verdict_cause(verdict));
}

static bool explain_denial(Verdict verdict, const char *request, bool is_ambiguous, GError **error)
{
    if (is_ambiguous && verdict.kind != VERDICT_CAPPED)
        return fail(error, ERROR_DENIED, "%s", AMBIGUOUS_REQUEST);
    if (verdict.kind == VERDICT_NOT_ALLOWED)
        return fail(error, ERROR_DENIED, "no network rule allows it. The rule '%s' would", request);
    if (verdict.kind == VERDICT_DENIED_BY_RULE)
        return fail(error, ERROR_DENIED, "the network rule '%s' denies it", verdict.rule);
    return fail(error, ERROR_DENIED, "%s", verdict_cause(verdict));
}

bool verdict_check_request(Verdict verdict, const Destination *destination, RequestLine line,
                           GError **error)
{
    if (verdict.kind == VERDICT_ALLOWED)
        return true;

    g_autofree char *path = request_path_for_display(line.path);
    g_autofree char *request =
        g_strdup_printf(strchr(destination->host, ':') ? "%.20s [%s]:%u%s" : "%.20s %s:%u%s",
                        line.method, destination->host, destination->port, path);
    explain_denial(verdict, request, line.is_ambiguous, error);
    return fail_within(error, "%s is denied", request);
}

const char *verdict_code(Verdict verdict)
{
    return denials[verdict.kind].code;
}

const char *verdict_cause(Verdict verdict)
{
    return denials[verdict.kind].cause;
}
