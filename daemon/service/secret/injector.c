#include "daemon/service/secret/injector.h"

#include "daemon/service/secret/grants.h"

typedef struct {
    Secrets *secrets;
    GrantsSource source;
    Destination destination;
    SecretGrants *grants;
    char *text; /* from which the grants were read */
} Injector;

static void injector_free(Injector *injector)
{
    g_clear_pointer(&injector->grants, grants_free);
    injector->source.unref(injector->source.sandbox);
    g_free(injector->text);
    g_free(injector);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Injector, injector_free)

static bool refresh_grants(Injector *injector, GError **error)
{
    g_autofree char *text = injector->source.copy(injector->source.sandbox);

    if (injector->grants && g_strcmp0(text, injector->text) == 0)
        return true;
    g_clear_pointer(&injector->grants, grants_free);
    g_free(injector->text);
    injector->text = g_steal_pointer(&text);
    injector->grants =
        grants_from_text(injector->secrets, injector->source.tenant, injector->text, error);
    return injector->grants != NULL;
}

static json_object *answer(void *context, json_object *question)
{
    Injector *injector = context;
    const GrantsSource *source = &injector->source;
    Event about = {.tenant = source->tenant, .sandbox = source->id, .actor = &source->creator};

    return refresh_grants(injector, NULL)
               ? grants_answer(injector->grants, &injector->destination, question, about)
               : NULL;
}

bool injector_attach(Secrets *secrets, const GrantsSource *source, const Destination *destination,
                     Interceptor *interceptor, GError **error)
{
    g_autoptr(Injector) injector = g_new(Injector, 1);

    *injector = (Injector){.secrets = secrets, .source = *source, .destination = *destination};
    injector->source.tenant = source->tenant ?: "";
    source->ref(source->sandbox);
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
