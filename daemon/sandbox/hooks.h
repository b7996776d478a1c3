/* Calling the hooks of service/service.h. LIST points at a ServiceList. */
#pragma once

#include "daemon/service/service.h"

#define SERVICES_CALL(list, hook, ...)                                                \
    do {                                                                              \
        for (size_t i_ = 0; i_ < (list)->count; i_++)                                 \
            if ((list)->each[i_].service->hook)                                       \
                (list)->each[i_].service->hook((list)->each[i_].data, ##__VA_ARGS__); \
    } while (0)

/* Whether any service's hook returns RESULT. It stops at the first that does. */
#define SERVICES_FIND(result, list, hook, ...)                                                    \
    ({                                                                                            \
        bool found_ = false;                                                                      \
        for (size_t i_ = 0; !found_ && i_ < (list)->count; i_++)                                  \
            found_ =                                                                              \
                (list)->each[i_].service->hook &&                                                 \
                (list)->each[i_].service->hook((list)->each[i_].data, ##__VA_ARGS__) == (result); \
        found_;                                                                                   \
    })

#define SERVICES_ALL(...) (!SERVICES_FIND(false, __VA_ARGS__))
#define SERVICES_ANY(...) SERVICES_FIND(true, __VA_ARGS__)

/* Does nothing if DATA is NULL. */
void service_list_add(ServiceList *list, const Service *service, void *data);

/* Each of these two adds to STATES what the services return. */
void services_open(const ServiceList *contexts, Sandbox *sandbox, const SandboxRow *row,
                   ServiceList *states);
void services_begin_session(const ServiceList *sandbox_states, Session *session,
                            ServiceList *states);

/* What the services have claimed for a create, a fork or a snapshot. */
typedef struct {
    ServiceList services;
    bool is_stored;
} Claims;

bool claims_take(Claims *claims, const ServiceList *contexts, const SandboxRow *row,
                 GError **error);
void claims_release(Claims *claims);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Claims, claims_release)

/* Lasts from the services' `before_save` to their `after_save`. */
typedef struct {
    const ServiceList *states;
    GError *unsaved; /* the first failure, or NULL */
} Save;

Save save_begin(const ServiceList *states, SaveReason reason);
void save_end(Save *save);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Save, save_end)

int64_t services_stored_bytes(const ServiceList *contexts, const char *tenant);
