#include "daemon/service/network/service.h"

#include "daemon/service/network/trust.h"

static bool prepare(void *context, const SandboxSpec *spec, const SnapshotRow *origin G_GNUC_UNUSED,
                    SandboxRow *row, GError **error)
{
    const NetworkOptions *options = context;

    row->network = policy_to_text(spec->network);
    return egress_check_cap(options->egress, row->tenant, spec->network, error);
}

static void *open_sandbox(void *options, Sandbox *sandbox, const SandboxRow *row)
{
    if (sandbox_row_is(row, STATE_ENDED))
        return NULL;
    return sandbox_egress_new(options, sandbox, row);
}

static void close_sandbox(void *state)
{
    sandbox_egress_free(state);
}

static void attached(void *state, Guest *guest)
{
    sandbox_egress_attach(state, guest);
}

static void engine_attached(void *state, Engine *engine)
{
    sandbox_egress_attach_engine(state, engine);
}

static const Service service = {
    .serves_engines = true,
    .prepare = prepare,
    .open = open_sandbox,
    .close = close_sandbox,
    .attached = attached,
    .engine_attached = engine_attached,
};

void network_service_add(Sandboxes *sandboxes, const NetworkOptions *options)
{
    sandboxes_add_service(sandboxes, &service, g_memdup2(options, sizeof *options));
}

/* Needs the operation lock. */
static bool commit_policy(Sandbox *sandbox, const Actor *actor, const Policy *policy,
                          GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox_row(sandbox));

    g_free(row->network);
    row->network = policy_to_text(policy);
    if (!sandbox_update(sandbox, &row, error))
        return false;
    sandbox_emit(sandbox, actor, "network.changed", policy_summarize(policy));
    sandbox_egress_apply_policy(sandbox_state(sandbox, &service), policy_ref((Policy *)policy));
    sandbox_review_trust(sandbox);
    return true;
}

static OperationLock *lock_within_cap(Sandbox *sandbox, const Policy *asked, GError **error)
{
    const SandboxFacts *facts = sandbox_facts(sandbox);
    const NetworkOptions *options = sandboxes_context(facts->owner, &service);

    if (!egress_check_cap(options->egress, facts->tenant, asked, error))
        return NULL;
    return operation_lock(sandbox, error);
}

bool sandbox_set_network(Sandbox *sandbox, const Actor *actor, const Policy *policy, GError **error)
{
    g_autoptr(OperationLock) operation = lock_within_cap(sandbox, policy, error);

    return operation && commit_policy(sandbox, actor, policy, error);
}

bool sandbox_amend_network(Sandbox *sandbox, const Actor *actor, const Amendment *amendment,
                           GError **error)
{
    g_autoptr(OperationLock) operation = lock_within_cap(sandbox, amendment->add, error);

    if (!operation)
        return false;

    g_autoptr(Policy) before = policy_from_text(sandbox_row(sandbox)->network);
    g_autoptr(Policy) after = policy_amend(before, amendment, error);
    return after && commit_policy(sandbox, actor, after, error);
}

void sandboxes_review_network(Sandboxes *sandboxes, const char *scope)
{
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, scope);

    for (guint i = 0; i < live->len; i++) {
        sandbox_egress_apply_policy(sandbox_state(live->pdata[i], &service), NULL);
        sandbox_review_trust(live->pdata[i]);
    }
}

bool sandboxes_cap_network(Sandboxes *sandboxes, const Actor *actor, const char *tenant,
                           Policy *cap, GError **error)
{
    const NetworkOptions *options = sandboxes_context(sandboxes, &service);

    if (!egress_set_cap(options->egress, tenant, cap, error))
        return false;

    g_autoptr(Policy) in_force = egress_cap(options->egress, tenant);
    events_emit(options->events,
                (Event){"network.capped", tenant, NULL, actor, policy_summarize(in_force)});
    sandboxes_review_network(sandboxes, tenant);
    return true;
}
