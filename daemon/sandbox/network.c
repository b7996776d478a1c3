#include "daemon/sandbox/network.h"

#include "daemon/sandbox/private.h"
#include "daemon/service/secret/injector.h"

static void emit(void *sandbox, const char *type, json_object *details)
{
    sandbox_emit(sandbox, NULL, type, details);
}

static void count_sent(void *sandbox, int64_t bytes)
{
    sandbox_count_sent(sandbox, bytes);
}

static char *copy_secrets(void *sandbox)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return g_strdup(row->secrets);
}

static bool intercept(void *context, const Destination *destination, Interceptor *interceptor,
                      GError **error)
{
    Sandbox *sandbox = context;
    GrantsSource source = {
        .sandbox = sandbox,
        .copy = copy_secrets,
        .ref = (void *(*)(void *))sandbox_ref,
        .unref = (GDestroyNotify)sandbox_unref,
        .tenant = sandbox->tenant,
        .id = sandbox->id,
        .creator = sandbox->creator,
    };

    return injector_attach(sandbox->owner->options.secrets, &source, destination, interceptor,
                           error);
}

static void serve(Stream *stream, void *sandbox)
{
    sandbox_egress_serve(((Sandbox *)sandbox)->uplink, stream);
}

void sandbox_wire_network(Sandbox *sandbox)
{
    SandboxEgressOwner owner = {sandbox->tenant, emit, count_sent, intercept, sandbox};

    if (sandbox->uplink)
        sandbox_egress_close_all(sandbox->uplink);
    else
        sandbox->uplink = sandbox_egress_new(sandbox->owner->options.egress,
                                             sandbox->owner->options.proxy_supervisor, &owner,
                                             policy_from_text(sandbox->row->network));
    if (sandbox->instance.guest)
        guest_listen(sandbox->instance.guest,
                     (GuestListener){serve, sandbox_ref(sandbox), (GDestroyNotify)sandbox_unref});
}

/* Needs the turn. */
static bool commit_policy(Sandbox *sandbox, const Actor *actor, const Policy *policy,
                          GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox->row);

    g_free(row->network);
    row->network = policy_to_text(policy);
    if (!sandbox_commit(sandbox, &row, NULL, error))
        return false;
    sandbox_emit(sandbox, actor, "network.changed", policy_summarize(policy));
    sandbox_egress_apply_policy(sandbox->uplink, policy_ref((Policy *)policy));
    return true;
}

static Turn *take_turn_within_cap(Sandbox *sandbox, const Policy *asked, GError **error)
{
    if (!egress_check_cap(sandbox->owner->options.egress, sandbox->tenant, asked, error))
        return NULL;
    return turn_take(sandbox, error);
}

bool sandbox_set_network(Sandbox *sandbox, const Actor *actor, const Policy *policy, GError **error)
{
    g_autoptr(Turn) turn = take_turn_within_cap(sandbox, policy, error);

    return turn && commit_policy(sandbox, actor, policy, error);
}

bool sandbox_amend_network(Sandbox *sandbox, const Actor *actor, const Amendment *amendment,
                           GError **error)
{
    g_autoptr(Turn) turn = take_turn_within_cap(sandbox, amendment->add, error);

    if (!turn)
        return false;

    g_autoptr(Policy) before = policy_from_text(sandbox->row->network);
    g_autoptr(Policy) after = policy_amend(before, amendment, error);
    return after && commit_policy(sandbox, actor, after, error);
}

bool sandboxes_cap_network(Sandboxes *sandboxes, const Actor *actor, const char *tenant,
                           Policy *cap, GError **error)
{
    Egress *egress = sandboxes->options.egress;

    if (!egress_set_cap(egress, tenant, cap, error))
        return false;

    g_autoptr(Policy) in_force = egress_cap(egress, tenant);
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, tenant);
    events_emit(sandboxes->events,
                (Event){"network.capped", tenant, NULL, actor, policy_summarize(in_force)});
    for (guint i = 0; i < live->len; i++)
        sandbox_egress_apply_policy(((Sandbox *)live->pdata[i])->uplink, NULL);
    return true;
}
