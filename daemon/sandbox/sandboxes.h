/* All the sandboxes of this host. Any thread may call. */
#pragma once

#include "daemon/runtime/runtime.h"
#include "daemon/sandbox/admission.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/service/template/templates.h"

enum {
    MAX_RUNTIMES = 2
};

typedef struct {
    Store *store;
    Runtime *runtimes[MAX_RUNTIMES + 1]; /* up to a NULL; the first keeps the snapshots */
    Templates *templates;
    Tenants *tenants;
    Events *events;
    AdmissionLimits limits;
    int64_t guest_timeout_ms;
    _Atomic int64_t keep_ended_ms;
} SandboxesOptions;

/* Add the services next, and then call sandboxes_start(). */
Sandboxes *sandboxes_new(const SandboxesOptions *options);

/* Adopts the sandboxes that are still running, ends those that are not, removes whatever no row
 * owns, and starts the supervisor. */
bool sandboxes_start(Sandboxes *sandboxes, GError **error);

/* Takes on the limits and keep_ended_ms. Sandboxes past a lowered limit go on. */
void sandboxes_reconfigure(Sandboxes *sandboxes, const SandboxesOptions *options);

/* Waits for the operations under way, allows no more, and empties the pool. Sandboxes go on
 * running.
 */
void sandboxes_close(Sandboxes *sandboxes);

enum {
    DEFAULT_TIMEOUT_MS = 5 * 60 * 1000,
    MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000,
    MAX_FORKS = 64,
};

#define DEFAULT_TEMPLATE "base"

/* If the name is taken, sets *EXISTED and returns that sandbox, however many clients race. */
Sandbox *sandboxes_create(Sandboxes *sandboxes, const SandboxSpec *spec, bool *existed,
                          GError **error);

/* Boots a new template once, within its tenant's limits, so that its sandboxes start quickly. */
bool sandboxes_prepare_template(Sandboxes *sandboxes, Template *template, const Progress *progress,
                                GError **error);

/* The live sandbox with that whole id, whoever owns it, or NULL. */
Sandbox *sandboxes_get(Sandboxes *sandboxes, const char *id);

/* An array that holds a reference to each Sandbox, oldest first. Those of workers are left out. */
GPtrArray *sandboxes_list(Sandboxes *sandboxes, const char *scope, bool include_ended,
                          GError **error);

typedef struct {
    Load running;
    int64_t paused;
} Usage;

Usage sandboxes_usage(Sandboxes *sandboxes, const char *scope);

/* Call it after the tenant's quotas have changed. It begins to end the sandboxes of a runtime that
 * the tenant is no longer granted, and they take no further request. */
void sandboxes_review_grant(Sandboxes *sandboxes, const char *tenant);

/* Fails with ERROR_QUOTA once the tenant stores as much as it may. */
bool sandboxes_check_storage(Sandboxes *sandboxes, const char *tenant, GError **error);

Admission *sandboxes_admission(const Sandboxes *sandboxes);
const AdmissionLimits *sandboxes_limits(const Sandboxes *sandboxes);
const SandboxesOptions *sandboxes_options(const Sandboxes *sandboxes);
