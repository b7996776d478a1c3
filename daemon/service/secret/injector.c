#include "daemon/service/secret/injector.h"

#include "daemon/service/secret/grants.h"

typedef struct {
    Secrets *secrets;
    Sandbox *sandbox;
    Destination destination;
    SecretGrants *grants;
    char *text; /* from which the grants were read */
} Injector;

static void injector_free(Injector *injector)
{
    g_clear_pointer(&injector->grants, grants_free);
    sandbox_unref(injector->sandbox);
    g_free(injector->text);
    g_free(injector);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Injector, injector_free)

/* A sandbox's header rules may change while a connection is open. */
static bool refresh_grants(Injector *injector, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(injector->sandbox);

    if (injector->grants && g_strcmp0(row->secrets, injector->text) == 0)
        return true;
    g_clear_pointer(&injector->grants, grants_free);
    g_free(injector->text);
    injector->text = g_strdup(row->secrets);
    injector->grants = grants_from_text(injector->secrets, row->tenant, injector->text, error);
    return injector->grants != NULL;
}

static json_object *answer(void *context, json_object *question)
{
    Injector *injector = context;
    const SandboxFacts *facts = sandbox_facts(injector->sandbox);
    Event event_base = {
        .tenant = facts->tenant ?: "", .sandbox = facts->id, .actor = &facts->creator};

    return refresh_grants(injector, NULL)
               ? grants_answer(injector->grants, &injector->destination, question, event_base)
               : NULL;
}

bool injector_attach(Secrets *secrets, Sandbox *sandbox, const Destination *destination,
                     Interceptor *interceptor, GError **error)
{
    g_autoptr(Injector) injector = g_new(Injector, 1);

    *injector = (Injector){
        .secrets = secrets, .sandbox = sandbox_ref(sandbox), .destination = *destination};
    if (!refresh_grants(injector, error))
        return false;

    bool tls = grants_cover(injector->grants, destination, true);
    bool cleartext = grants_cover(injector->grants, destination, false);
    if (!tls && !cleartext)
        return true;
    *interceptor = (Interceptor){
        .cleartext = cleartext,
        .answer = answer,
        .context = g_steal_pointer(&injector),
        .free_context = (GDestroyNotify)injector_free,
    };
    return !tls || authority_issue(secrets_authority(secrets), destination->host,
                                   &interceptor->certificate, &interceptor->key, error);
}
