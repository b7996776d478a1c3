#include "daemon/service/network/loopback.h"
#include "daemon/service/network/private.h"
#include "daemon/store/cap-rows.h"

enum {
    /* Each has two threads and two descriptors. */
    MAX_CONNECTIONS_OF_HOST = 8192,
    MAX_CONNECTIONS_OF_TENANT = 2048,
};

static bool read_rules(const char *setting, const char *rules, Policy **policy, GError **error)
{
    return (*policy = policy_allowing(rules, error)) || fail_within(error, "%s", setting);
}

static bool read_private(const char *rules, Policy **policy, GError **error)
{
    if (!read_rules("allow-private", rules, policy, error))
        return false;

    const char *rule = policy_rule_about_traffic(*policy);
    return !rule || fail(error, ERROR_INVALID,
                         "allow-private takes hosts and ports alone: put '%s' into a cap", rule);
}

static bool load_caps(Egress *egress, GError **error)
{
    g_autoptr(GPtrArray) rows = store_caps(egress->store, error);

    for (guint i = 0; rows && i < rows->len; i++) {
        const CapRow *row = rows->pdata[i];

        g_hash_table_insert(egress->caps, g_strdup(row->tenant), policy_from_text(row->policy));
    }
    return rows != NULL;
}

Egress *egress_open(Store *store, const EgressOptions *options, GError **error)
{
    Egress *egress = g_new(Egress, 1);

    *egress = (Egress){
        .store = store,
        .proxy = {*options->proxy ? g_strdup(options->proxy) : NULL, options->proxy_resolves},
        .no_cap = policy_allowing(RULE_INTERNET, NULL),
        .max_bandwidth = options->max_bandwidth,
        .caps =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)policy_unref),
        .tenant_connections = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (egress->proxy.url && !upstream_proxy_check_url(egress->proxy.url, error)) {
        fail_within(error, "proxy");
        return NULL;
    }
    return egress_reconfigure(egress, options, error) && load_caps(egress, error) ? egress : NULL;
}

static void swap(Policy **a, Policy **b)
{
    Policy *kept = *a;

    *a = *b;
    *b = kept;
}

bool egress_reconfigure(Egress *egress, const EgressOptions *options, GError **error)
{
    g_autoptr(Policy) internal = NULL, cap = NULL, grant = NULL;

    if (!read_private(options->allow_private, &internal, error) ||
        !read_rules("tenant-cap", options->tenant_cap, &cap, error) ||
        !read_rules("e2b-internet", options->e2b_internet, &grant, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    swap(&egress->internal, &internal);
    swap(&egress->default_cap, &cap);
    swap(&egress->internet_grant, &grant);
    return true;
}

static Policy *current(Egress *egress, Policy *const *member)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);

    return policy_ref(*member);
}

Policy *egress_cap(Egress *egress, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);

    if (!tenant || !*tenant)
        return policy_ref(egress->no_cap);
    return policy_ref(g_hash_table_lookup(egress->caps, tenant) ?: egress->default_cap);
}

bool egress_set_cap(Egress *egress, const char *tenant, Policy *cap, GError **error)
{
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&egress->changing);
    g_autofree char *text = policy_to_text(cap);

    if (!(cap ? store_put_cap(egress->store, &(CapRow){(char *)tenant, text}, error)
              : store_delete_cap(egress->store, tenant, error)))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    if (cap)
        g_hash_table_insert(egress->caps, g_strdup(tenant), policy_ref(cap));
    else
        g_hash_table_remove(egress->caps, tenant);
    return true;
}

static bool check_cap(Egress *egress, const char *tenant, const Policy *policy,
                      const char *(*rule_beyond)(const Policy *, const Policy *), GError **error)
{
    g_auto(EffectivePolicy) effective = egress_effective_policy(egress, tenant, policy);
    const char *rule = rule_beyond(policy, effective.cap);

    if (!loopback_check_rules(&effective, error))
        return false;
    if (!rule)
        return true;

    auto_json json_object *summary = policy_summarize(effective.cap);
    const char *allowed = message_string(summary, "allow", "");
    const char *denied = message_string(summary, "deny", "");
    return fail(error, ERROR_DENIED,
                "'%s' is beyond the operator's cap: this tenant may allow %.500s%s%.500s", rule,
                *allowed ? allowed : "nothing", *denied ? ", except " : "", denied);
}

bool egress_check_cap(Egress *egress, const char *tenant, const Policy *policy, GError **error)
{
    return !policy || check_cap(egress, tenant, policy, policy_rule_beyond, error);
}

bool egress_check_secret_host(Egress *egress, const char *tenant, const Policy *policy,
                              GError **error)
{
    return check_cap(egress, tenant, policy, policy_host_beyond, error);
}

void egress_list_internet_grant(Egress *egress, const char *tenant, json_object *rules)
{
    g_autoptr(Policy) cap = egress_cap(egress, tenant);
    g_autoptr(Policy) grant = current(egress, &egress->internet_grant);

    policy_list_within(grant, cap, rules);
    policy_list_within(cap, grant, rules);
}

EffectivePolicy egress_effective_policy(Egress *egress, const char *tenant, const Policy *policy)
{
    return (EffectivePolicy){policy_ref((Policy *)policy), egress_cap(egress, tenant),
                             current(egress, &egress->internal)};
}

bool egress_add_connection(Egress *egress, const char *tenant, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    unsigned *count = g_hash_table_lookup(egress->tenant_connections, tenant ?: "");

    if (egress->connections >= MAX_CONNECTIONS_OF_HOST)
        return fail(error, ERROR_QUOTA, "the host has %d connections open, which is the limit",
                    MAX_CONNECTIONS_OF_HOST);
    if (tenant && *tenant && count && *count >= MAX_CONNECTIONS_OF_TENANT)
        return fail(error, ERROR_QUOTA, "the tenant has %d connections open, which is the limit",
                    MAX_CONNECTIONS_OF_TENANT);
    if (!count) {
        count = g_new0(unsigned, 1);
        g_hash_table_insert(egress->tenant_connections, g_strdup(tenant ?: ""), count);
    }
    ++*count;
    egress->connections++;
    return true;
}

void egress_remove_connection(Egress *egress, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    unsigned *count = g_hash_table_lookup(egress->tenant_connections, tenant ?: "");

    if (--*count == 0)
        g_hash_table_remove(egress->tenant_connections, tenant ?: "");
    egress->connections--;
}

static bool check_request(const DialPlan *plan, const EffectivePolicy *effective, RequestLine line,
                          GError **error)
{
    for (size_t i = 0; i < MAX(plan->count, 1); i++) {
        Verdict verdict = effective_policy_decide_request(
            effective, &plan->destination, plan->count ? &plan->addresses[i] : NULL, line);

        if (!verdict_check_request(verdict, &plan->destination, line, error))
            return false;
    }
    return true;
}

int egress_dial(Egress *egress, const char *tenant, const Policy *policy,
                const EgressRequest *request, int cancel_fd, GError **error)
{
    g_auto(EffectivePolicy) effective = egress_effective_policy(egress, tenant, policy);
    DialPlan plan;

    if (!destination_parse(request->host, request->port, &plan.destination, error) ||
        !dial_plan_resolve(&plan, &effective, &egress->proxy, error) ||
        !check_request(&plan, &effective, request->line, error))
        return -1;
    return dial_plan_connect(&plan, &egress->proxy, cancel_fd, error);
}
