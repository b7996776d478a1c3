#include "daemon/service/network/trust.h"

#include "common/paths.h"
#include "daemon/guest/trust.h"
#include "daemon/service/environment.h"
#include "proto/trust.h"

#include <stdatomic.h>

typedef struct {
    TrustOptions options;
    char *builder;
} Context;

typedef struct {
    const Context *context;
    Sandbox *sandbox;
    atomic_bool is_missing;
    atomic_bool was_added;  /* by add_now() */
    atomic_bool has_thread; /* that has yet to begin its work */
    bool has_failed;        /* guarded by the operation lock */
} Trust;

static bool is_recorded(const SandboxRow *row)
{
    return strstr(row->env, "\"" TRUST_VARIABLE "\":") != NULL;
}

static bool is_needed(const Context *context, const SandboxRow *row)
{
    if (row->secrets || row->outbound)
        return true;
    if (!row->network)
        return false;

    g_autoptr(Policy) policy = policy_from_text(row->network);
    g_autoptr(Policy) cap = egress_cap(context->options.egress, row->tenant);
    return policy_may_be_read(policy, cap);
}

static bool is_missing(const Context *context, const SandboxRow *row)
{
    return !is_recorded(row) && is_needed(context, row);
}

/* They replace the template's, but not those in CHOSEN, which may be NULL. */
static void add_variables(SandboxRow *row, json_object *chosen)
{
    auto_json json_object *variables = environment_merge(row->env, NULL);

    for (size_t i = 0; i < TRUST_VARIABLE_COUNT; i++)
        if (!message_string(chosen, trust_variables[i].name, NULL))
            message_set_string(variables, trust_variables[i].name, trust_variables[i].value);
    g_free(row->env);
    row->env = g_strdup(message_text(variables, NULL));
}

static bool install(const Context *context, Guest *guest, GError **error)
{
    const char *certificate = authority_certificate(context->options.authority, error);

    return (certificate &&
            guest_trust(INTERNAL_CALLER(guest), certificate, context->builder, error)) ||
           fail_within(error, "cannot make the guest trust hutch's certificate authority");
}

/* A snapshot's programs may connect at once. A guest from the pool runs no command of its sandbox's
 * yet, so its create does not wait: the work overlaps with the reply. */
static bool prepare(void *context, const SandboxSpec *spec, const SnapshotRow *origin,
                    SandboxRow *row, GError **error G_GNUC_UNUSED)
{
    if (origin && is_needed(context, row))
        add_variables(row, spec->env);
    return true;
}

static bool provision(void *context, const SandboxRow *row, Guest *guest, GError **error)
{
    return !is_recorded(row) || install(context, guest, error);
}

/* Those of the sandbox's variables that are not its template's. */
static json_object *chosen_variables(const Sandbox *sandbox)
{
    const Template *template = sandbox_facts(sandbox)->template;
    auto_json json_object *description = template ? template_describe(template) : NULL;
    json_object *templates = message_member(description, "env", json_type_object);
    json_object *chosen = environment_merge(sandbox_row(sandbox)->env, NULL);

    for (size_t i = 0; i < TRUST_VARIABLE_COUNT; i++) {
        const char *name = trust_variables[i].name;

        if (g_strcmp0(message_string(chosen, name, NULL), message_string(templates, name, NULL)) ==
            0)
            json_object_object_del(chosen, name);
    }
    return chosen;
}

/* Needs the operation lock. */
static bool add_now(Trust *trust, Guest *guest, GError **error)
{
    Sandbox *sandbox = trust->sandbox;
    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox_row(sandbox));
    auto_json json_object *chosen = chosen_variables(sandbox);

    add_variables(row, chosen);
    if (!install(trust->context, guest, error) || !sandbox_update(sandbox, &row, error))
        return false;
    trust->was_added = true;
    trust->is_missing = false;
    trust->context->options.variables_changed(sandbox);
    return true;
}

/* A guest that does not cooperate harms only itself, so no operation fails because of it. */
static void add_if_missing(Trust *trust)
{
    g_autoptr(OperationLock) operation = operation_lock(trust->sandbox, NULL);
    Guest *guest = operation ? sandbox_guest(trust->sandbox) : NULL;
    g_autoptr(GError) error = NULL;

    trust->has_thread = false;
    if (!guest || !trust->is_missing || add_now(trust, guest, &error) ||
        error_is(error, ERROR_GUEST_LOST) || trust->has_failed)
        return;
    trust->has_failed = true;
    sandbox_emit(trust->sandbox, NULL, "network.untrusted",
                 event_details("error", error->message, NULL));
}

static void *add_in_thread(void *argument)
{
    Trust *trust = argument;
    g_autoptr(Sandbox) sandbox = trust->sandbox;

    add_if_missing(trust);
    return NULL;
}

static void add_soon(Trust *trust)
{
    if (!trust->is_missing || atomic_exchange(&trust->has_thread, true))
        return;
    sandbox_ref(trust->sandbox);
    g_thread_unref(g_thread_new("trust", add_in_thread, trust));
}

static void attached(void *trust, Guest *guest)
{
    if (guest)
        add_soon(trust);
}

/* The session may have copied the sandbox's variables just before they changed. */
static void *begin_session(void *state, Session *session)
{
    Trust *trust = state;

    if (trust->is_missing)
        add_if_missing(trust);
    if (trust->was_added) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(session->sandbox);

        g_free(session->env);
        session->env = g_steal_pointer(&row->env);
    }
    return NULL;
}

static void *open_sandbox(void *context, Sandbox *sandbox, const SandboxRow *row)
{
    if (sandbox_row_is(row, STATE_ENDED))
        return NULL;

    Trust trust = {context, sandbox, .is_missing = is_missing(context, row)};
    return g_memdup2(&trust, sizeof trust);
}

static const Service service = {
    .prepare = prepare,
    .provision = provision,
    .open = open_sandbox,
    .close = g_free,
    .attached = attached,
    .session_begin = begin_session,
};

void trust_service_add(Sandboxes *sandboxes, const TrustOptions *options)
{
    Context context = {*options, paths_built_or_installed("hutch-builder", HUTCH_DATA_DIR)};

    sandboxes_add_service(sandboxes, &service, g_memdup2(&context, sizeof context));
}

void sandbox_review_trust(Sandbox *sandbox)
{
    Trust *trust = sandbox_state(sandbox, &service);
    g_autoptr(SandboxRow) row = trust ? sandbox_copy_row(sandbox) : NULL;

    if (row && is_missing(trust->context, row)) {
        trust->is_missing = true;
        add_soon(trust);
    }
}
