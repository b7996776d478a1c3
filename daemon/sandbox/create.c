/* New sandboxes, from a template or from a snapshot. */
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/service/environment.h"

enum {
    MAX_ENV_BYTES = 128 * 1024,
    MAX_METADATA_BYTES = 16 * 1024,
};

static char *merged_text(const char *base, json_object *over)
{
    auto_json json_object *merged = environment_merge(base, over);

    return g_strdup(message_text(merged, NULL));
}

static void replace_text(char **member, const char *text)
{
    if (*text) {
        g_free(*member);
        *member = g_strdup(text);
    }
}

void row_set_creator(SandboxRow *row, const Actor *actor)
{
    replace_text(&row->key, actor->key);
    replace_text(&row->task, actor->task);
    replace_text(&row->step, actor->step);
}

/* What the spec says by itself. */
static SandboxRow *row_of_spec(const SandboxSpec *spec)
{
    SandboxRow row = {
        .tenant = g_strdup(spec->tenant ?: ""),
        .name = g_strdup(spec->name),
        .worker = g_strdup(spec->worker),
        .token = id_new(),
        .state = g_strdup(STATE_RUNNING),
        .metadata = merged_text("{}", spec->metadata),
        .timeout_ms = spec->timeout_ms ?: DEFAULT_TIMEOUT_MS,
        .cpu_time_ms = spec->cpu_time_ms,
        .pause_on_timeout = spec->pause_on_timeout,
        .idle_pause_ms = spec->idle_pause_ms,
        .pauses_cold = spec->pauses_cold,
        .wake = spec->wake,
    };

    row_set_creator(&row, &spec->actor);
    return g_memdup2(&row, sizeof row);
}

/* Each of the two plans sets *HELD to the template, so that it is not collected meanwhile. */
static bool plan_from_template(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row,
                               Template **held, GError **error)
{
    const Template *template = *held = templates_find(sandboxes->options.templates, spec->tenant,
                                                      spec->template ?: DEFAULT_TEMPLATE, error);

    if (!template)
        return false;
    if (spec->cold)
        return fail(error, ERROR_INVALID, "'cold' needs a snapshot to start from");

    auto_json json_object *description = template_describe(template);
    row->template = g_strdup(template->name);
    row->template_version = g_strdup(template->version);
    row->user = g_strdup(message_string(description, "user", "root"));
    row->env =
        merged_text(message_text(json_object_object_get(description, "env"), NULL), spec->env);
    row->cpus = spec->resources.cpus ?: template->resources.cpus;
    row->memory_mb = spec->resources.memory_mb ?: template->resources.memory_mb;
    row->disk_mb = spec->resources.disk_mb ?: template->resources.disk_mb;
    row->runtime = g_strdup(template->runtime);

    Runtime *runtime = sandboxes_runtime(sandboxes, row->runtime);
    if (!runtime)
        return fail(error, ERROR_UNSUPPORTED,
                    "the template needs the runtime '%s', which hutch lacks", row->runtime);
    return !runtime->plan || runtime->plan(runtime, spec, row, error);
}

static bool agrees(int64_t asked, int64_t fixed)
{
    return asked == 0 || asked == fixed;
}

static bool plan_from_snapshot(Sandboxes *sandboxes, const SandboxSpec *spec,
                               const SnapshotRow *snapshot, SandboxRow *row, Template **held,
                               GError **error)
{
    if ((spec->template && !g_str_equal(spec->template, snapshot->template)) ||
        !agrees(spec->resources.cpus, snapshot->cpus) ||
        !agrees(spec->resources.memory_mb, snapshot->memory_mb) ||
        !agrees(spec->resources.disk_mb, snapshot->disk_mb))
        return fail(error, ERROR_INVALID,
                    "the snapshot fixes the template (%s), cpus (%ld), memory (%ld MB) and disk "
                    "(%ld MB): leave those options out",
                    snapshot->template, snapshot->cpus, snapshot->memory_mb, snapshot->disk_mb);

    row->origin = g_strdup(snapshot->id);
    row->template = g_strdup(snapshot->template);
    row->template_version = g_strdup(snapshot->template_version);
    *held =
        templates_find_version(sandboxes->options.templates, row->template, row->template_version);
    row->user = g_strdup(snapshot->user);
    row->env = merged_text(snapshot->env, spec->env);
    row->cpus = snapshot->cpus;
    row->memory_mb = snapshot->memory_mb;
    row->disk_mb = snapshot->disk_mb;
    return true;
}

static bool check_length(const char *what, const char *text, size_t most, GError **error)
{
    return strlen(text) <= most ||
           fail(error, ERROR_TOO_LARGE, "the sandbox's %s is larger than %zu KiB", what,
                most / 1024);
}

static bool plan(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row, Template **held,
                 GError **error)
{
    g_autoptr(SnapshotRow) origin = NULL;

    if (spec->from && !(origin = snapshots_find(sandboxes, spec->tenant, spec->from, error)))
        return false;
    return (origin ? plan_from_snapshot(sandboxes, spec, origin, row, held, error)
                   : plan_from_template(sandboxes, spec, row, held, error)) &&
           SERVICES_ALL(&sandboxes->services, prepare, spec, origin, row, error) &&
           check_length("environment", row->env, MAX_ENV_BYTES, error) &&
           check_length("metadata", row->metadata, MAX_METADATA_BYTES, error);
}

/* Also gives the row its id. */
static Instance *start(Sandboxes *sandboxes, SandboxRow *row, Template *template, bool cold,
                       GError **error)
{
    Runtime *runtime = sandboxes_runtime(sandboxes, row->runtime);
    PoolKey key = {template, {row->cpus, row->memory_mb, row->disk_mb}, row->tenant, row->datasets};

    if (!row->origin)
        return runtime->create(runtime, &key, &row->id, error);
    row->id = id_new();
    runtime->optimize(runtime, row->origin, ANY_NUMBER_OF_RESTORES);

    Instance *instance = sandboxes_start_from(sandboxes, row->origin, cold, template, row, error);
    if (!instance)
        snapshots_explain_failure(sandboxes, row->origin, error);
    return instance;
}

void row_set_created(SandboxRow *row, Instance *instance)
{
    row_set_running(row, instance);
    row->created_at = row->running_since;
}

Reservation *sandboxes_admit(Sandboxes *sandboxes, const SandboxRow *row, int64_t count,
                             GError **error)
{
    return sandboxes_check_limits(sandboxes, row, error)
               ? admission_reserve(sandboxes->admission, row, count, error)
               : NULL;
}

/* The event comes first, since others may end the sandbox once it is added. */
Sandbox *sandboxes_add_new(Sandboxes *sandboxes, SandboxRow *row, Instance *instance,
                           const Actor *actor, const char *parent, int64_t asked_at)
{
    const char *source = parent               ? "fork"
                         : row->origin        ? "snapshot"
                         : instance->was_warm ? "pool"
                                              : "template";
    json_object *details =
        event_details("name", row->name, "template", row->template, "snapshot", row->origin,
                      "parent", parent, "source", source, "runtime", row->runtime, NULL);
    Actor creator = *actor;

    message_set_int(details, "cpus", row->cpus);
    message_set_int(details, "memory_mb", row->memory_mb);
    message_set_int(details, "took_ms", MAX(0, now_ms() - asked_at));
    actor_complete(&creator, NULL, row->task, row->step);
    events_emit(sandboxes->options.events,
                (Event){"sandbox.created", row->tenant, row->id, &creator, details});
    return sandboxes_add(sandboxes, row, instance);
}

/* Before the request takes its turn to start, so that a long copy delays no other create. */
static bool fetch_image(Sandboxes *sandboxes, const SandboxRow *row, const Template *template,
                        GError **error)
{
    return row->origin || !template->image ||
           templates_fetch_image(sandboxes->options.templates, template,
                                 2 * sandboxes_limits(sandboxes)->min_free_disk, error);
}

static Sandbox *create(Sandboxes *sandboxes, const SandboxSpec *spec, GError **error)
{
    int64_t asked_at = now_ms();
    g_autoptr(ShutdownGuard) guard = shutdown_guard_take(sandboxes);
    g_autoptr(SandboxRow) row = row_of_spec(spec);
    g_autoptr(Template) template = NULL;
    g_auto(Claims) claims = {0};
    g_autoptr(Reservation) reservation = NULL;
    g_autoptr(OwnedInstance) instance = NULL;

    if (!plan(sandboxes, spec, row, &template, error) ||
        !claims_take(&claims, &sandboxes->services, row, error) ||
        !(reservation = sandboxes_admit(sandboxes, row, 1, error)) ||
        !fetch_image(sandboxes, row, template, error) ||
        (!spec->is_for_build && !reservation_check_queue(reservation, error)))
        return NULL;
    reservation_await_start(reservation);
    if (!(instance = start(sandboxes, row, template, spec->cold, error)) ||
        (instance->guest &&
         !SERVICES_ALL(&sandboxes->services, provision, row, instance->guest, error)) ||
        !SERVICES_ALL(&claims.services, assign, spec, NULL, row, error))
        return NULL;
    row_set_created(row, instance);
    if (!store_put_sandboxes(sandboxes->store, &row, 1, error))
        return NULL;
    reservation_keep(reservation);
    claims.is_stored = true;
    return sandboxes_add_new(sandboxes, g_steal_pointer(&row), g_steal_pointer(&instance),
                             &spec->actor, NULL, asked_at);
}

static bool finish(Sandbox *sandbox, const SandboxSpec *spec, GError **error)
{
    sandbox->enforcement.is_for_build = spec->is_for_build;
    if (!SERVICES_ALL(&sandbox->services, created, spec, error))
        return false;
    if (spec->cold)
        SERVICES_CALL(&sandbox->services, booted);
    return true;
}

Sandbox *sandboxes_create(Sandboxes *sandboxes, const SandboxSpec *spec, bool *existed,
                          GError **error)
{
    if (spec->name && !id_check_name("sandbox", spec->name, error))
        return NULL;

    Sandbox *sandbox =
        spec->name ? sandboxes_hold_name(sandboxes, spec->tenant ?: "", spec->name) : NULL;
    *existed = sandbox != NULL;
    if (!sandbox && !(sandbox = create(sandboxes, spec, error)) && spec->name)
        sandboxes_release_name(sandboxes, spec->tenant ?: "", spec->name);
    if (sandbox &&
        !(*existed ? SERVICES_ALL(&sandboxes->services, check_reuse, spec, sandbox, error)
                   : finish(sandbox, spec, error)))
        g_clear_pointer(&sandbox, sandbox_unref);
    if (!sandbox && error)
        events_emit(
            sandboxes->options.events,
            (Event){"creation.failed", spec->tenant, NULL, &spec->actor,
                    event_details("code", error_code(*error), "detail", (*error)->message, NULL)});
    return sandbox;
}
