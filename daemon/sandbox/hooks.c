#include "daemon/sandbox/hooks.h"

#include "daemon/service/sandbox-api.h"

void service_list_add(ServiceList *list, const Service *service, void *data)
{
    if (!data)
        return;
    g_assert(list->count < MAX_SERVICES);
    list->each[list->count].service = service;
    list->each[list->count++].data = data;
}

void services_open(const ServiceList *contexts, Sandbox *sandbox, const SandboxRow *row,
                   ServiceList *states)
{
    for (size_t i = 0; i < contexts->count; i++) {
        const Service *service = contexts->each[i].service;

        if (service->open && (service->serves_engines || sandbox_facts(sandbox)->has_guest))
            service_list_add(states, service, service->open(contexts->each[i].data, sandbox, row));
    }
}

void services_begin_session(const ServiceList *sandbox_states, Session *session,
                            ServiceList *states)
{
    for (size_t i = 0; i < sandbox_states->count; i++) {
        const Service *service = sandbox_states->each[i].service;

        if (service->session_begin)
            service_list_add(states, service,
                             service->session_begin(sandbox_states->each[i].data, session));
    }
}

bool claims_take(Claims *claims, const ServiceList *contexts, const SandboxRow *row, GError **error)
{
    for (size_t i = 0; i < contexts->count; i++) {
        const Service *service = contexts->each[i].service;
        void *claim = NULL;

        if (service->claim && !service->claim(contexts->each[i].data, row, &claim, error))
            return false;
        service_list_add(&claims->services, service, claim);
    }
    return true;
}

void claims_release(Claims *claims)
{
    SERVICES_CALL(&claims->services, release, claims->is_stored);
}

Save save_begin(const ServiceList *states, SaveReason reason)
{
    Save save = {states, NULL};

    for (size_t i = 0; i < states->count; i++) {
        const Service *service = states->each[i].service;
        GError **error = save.unsaved ? NULL : &save.unsaved;

        if (service->before_save && !service->before_save(states->each[i].data, reason, error))
            g_assert(save.unsaved);
    }
    return save;
}

void save_end(Save *save)
{
    SERVICES_CALL(save->states, after_save);
    g_clear_error(&save->unsaved);
}

int64_t services_stored_bytes(const ServiceList *contexts, const char *tenant)
{
    int64_t bytes = 0;

    for (size_t i = 0; i < contexts->count; i++)
        if (contexts->each[i].service->stored_bytes)
            bytes += contexts->each[i].service->stored_bytes(contexts->each[i].data, tenant);
    return bytes;
}
