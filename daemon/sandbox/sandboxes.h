/* All the sandboxes of this host. Any thread may call. */
#pragma once

#include "daemon/sandbox/pool.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/service/meter/meter.h"
#include "daemon/service/network/egress.h"
#include "daemon/service/network/proxy-supervisor.h"
#include "daemon/service/secret/secrets.h"

typedef struct {
    Events *events;
    Meter *meter;
    Secrets *secrets;
    AdmissionLimits limits;
    int64_t pool_size;
    const char *pool_templates; /* names between commas */
    int64_t guest_timeout_ms;
    _Atomic int64_t keep_ended_ms;
    int64_t meter_interval_ms, keep_usage_ms;
    Egress *egress;
    ProxySupervisor *proxy_supervisor;
} SandboxesOptions;

/* Adopts the sandboxes that are still running, ends those that are not, and removes whatever no
 * row owns. */
Sandboxes *sandboxes_open(Store *store, Hypervisor *hypervisor, Templates *templates,
                          Tenants *tenants, const SandboxesOptions *options, GError **error);

/* Takes on the limits, the pool's options and keep_ended_ms, and cuts the connections that the
 * Egress no longer permits. Sandboxes past a lowered limit go on. */
void sandboxes_reconfigure(Sandboxes *sandboxes, const SandboxesOptions *options);

/* Waits for the changes under way, allows no more, and empties the pool. Sandboxes go on running.
 */
void sandboxes_close(Sandboxes *sandboxes);

enum {
    DEFAULT_TIMEOUT_MS = 5 * 60 * 1000,
    MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000,
    MAX_FORKS = 64,
};

#define DEFAULT_TEMPLATE "base"

/* Borrows all that it points to. What is 0 or NULL takes its default. */
typedef struct {
    const char *tenant;
    Actor actor;
    const char *name;
    const char *template;
    const char *from; /* a snapshot */
    bool cold;
    Resources resources;
    int64_t timeout_ms, cpu_time_ms, idle_pause_ms;
    bool pause_on_timeout, pauses_cold, wake;
    json_object *env, *metadata; /* objects of strings */
    const Policy *network;
    json_object *secrets;      /* an array of their names */
    json_object *header_rules; /* see secret/keyring.h */
    json_object *mounts;       /* an array of {name, path, read_only} */
    const Progress *progress;  /* of a start command that runs in each sandbox */
    bool is_for_build;         /* which cannot try again, so no queue is too long for it */
} SandboxSpec;

/* If the name is taken, sets *EXISTED and returns that sandbox, however many clients race. */
Sandbox *sandboxes_create(Sandboxes *sandboxes, const SandboxSpec *spec, bool *existed,
                          GError **error);

/* REFERENCE is an id, a name or a unique prefix of an id. Live sandboxes come before ended ones.
 * The operator's scope has every sandbox, but only the names of its own. */
Sandbox *sandboxes_find(Sandboxes *sandboxes, const char *scope, const char *reference,
                        GError **error);

/* The live sandbox with that whole id, whoever owns it, or NULL. */
Sandbox *sandboxes_get(Sandboxes *sandboxes, const char *id);

/* An array that holds a reference to each Sandbox, oldest first. */
GPtrArray *sandboxes_list(Sandboxes *sandboxes, const char *scope, bool include_ended,
                          GError **error);

typedef struct {
    Load running;
    int64_t paused;
} Usage;

Usage sandboxes_usage(Sandboxes *sandboxes, const char *scope);

/* The files of the tenant's own templates, workspaces, snapshots and sandboxes, each once. */
int64_t sandboxes_stored_bytes(Sandboxes *sandboxes, const char *tenant);

/* An UnusedCheck, whose context is the Sandboxes. */
bool sandboxes_check_tenant_unused(const char *tenant, void *sandboxes, GError **error);

/* Fails, as a request for one would, unless the host has room for a sandbox of the default size. */
bool sandboxes_check_ready(Sandboxes *sandboxes, GError **error);

const AdmissionLimits *sandboxes_limits(const Sandboxes *sandboxes);

/* An array of PoolStatus. */
GArray *sandboxes_pools(Sandboxes *sandboxes);

/* What `hutch doctor` reports: an array of Findings. */
GArray *sandboxes_examine(const Sandboxes *sandboxes);
