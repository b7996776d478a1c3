/* One sandbox's turns, and its stored state. */
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/samples.h"
#include "daemon/sandbox/workspaces.h"

enum {
    /* Just after a pause, its files are still shared with the machine that is being removed. */
    SIZE_SETTLES_MS = 2000,
};

Sandbox *sandbox_new(Sandboxes *owner, SandboxRow *row)
{
    Sandbox *sandbox = g_atomic_rc_box_new0(Sandbox);

    sandbox->owner = owner;
    sandbox->id = g_strdup(row->id);
    sandbox->tenant = g_strdup(row->tenant);
    sandbox->token = g_strdup(row->token);
    sandbox->created_at = row->created_at;
    actor_complete(&sandbox->creator, row->key, row->task, row->step);
    if (!sandbox_row_is(row, STATE_ENDED))
        sandbox->template =
            templates_find_version(owner->templates, row->template, row->template_version);
    sandbox->row = row;
    sandbox->last_visit = now_ms();
    sandbox->samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    sandbox->next_sample = deadline_after(SAMPLE_EVERY_MS);
    sandbox->watchers = watchers_new();
    sandbox->mounts = mounts_new(owner, row);
    g_mutex_init(&sandbox->lock);
    g_cond_init(&sandbox->changed);
    return sandbox;
}

static void sandbox_clear(void *argument)
{
    Sandbox *sandbox = argument;

    g_array_unref(sandbox->samples);
    watchers_free(sandbox->watchers);
    g_clear_pointer(&sandbox->mounts, mounts_free);
    g_clear_pointer(&sandbox->uplink, sandbox_egress_free);
    g_clear_pointer(&sandbox->template, template_unref);
    g_mutex_clear(&sandbox->lock);
    g_cond_clear(&sandbox->changed);
    sandbox_row_free(sandbox->row);
    g_free(sandbox->id);
    g_free(sandbox->token);
    g_free(sandbox->tenant);
}

Sandbox *sandbox_ref(Sandbox *sandbox)
{
    return g_atomic_rc_box_acquire(sandbox);
}

void sandbox_unref(Sandbox *sandbox)
{
    g_atomic_rc_box_release_full(sandbox, sandbox_clear);
}

bool sandbox_fail_ended(const Sandbox *sandbox, GError **error)
{
    const SandboxRow *row = sandbox->row;
    bool expired =
        g_str_equal(row->reason, REASON_TIMEOUT) || g_str_equal(row->reason, REASON_CPU_TIME);

    return fail(error, expired ? ERROR_SANDBOX_EXPIRED : ERROR_SANDBOX_ENDED,
                "the sandbox has ended (%s): %s", row->reason, row->detail);
}

/* The supervisor passes over a sandbox that is being removed. */
static bool is_turn_free(const Sandbox *sandbox)
{
    return !sandbox->turn_taken && (!sandbox->supervisor_waits || sandbox->removers);
}

Turn *turn_take(Sandbox *sandbox, GError **error)
{
    g_autoptr(Change) change = change_begin(sandbox->owner);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    while (!is_turn_free(sandbox))
        g_cond_wait(&sandbox->changed, &sandbox->lock);
    if (sandbox_row_is(sandbox->row, STATE_ENDED)) {
        sandbox_fail_ended(sandbox, error);
        return NULL;
    }
    sandbox->turn_taken = true;
    g_steal_pointer(&change);
    return sandbox;
}

void turn_end(Turn *turn)
{
    if (turn->instance.guest)
        guest_resume_calls(turn->instance.guest);
    g_mutex_lock(&turn->lock);
    turn->turn_taken = false;
    g_cond_broadcast(&turn->changed);
    g_mutex_unlock(&turn->lock);
    change_end(turn->owner);
}

int64_t sandbox_cpu_used(const Sandbox *sandbox)
{
    Machine *machine = sandbox->instance.machine;

    return sandbox->row->cpu_used_ms +
           (machine ? MAX(0, machine_cpu_ms(machine) - sandbox->row->machine_cpu_ms) : 0);
}

const char *sandbox_token(const Sandbox *sandbox)
{
    return sandbox->token;
}

void sandbox_emit(const Sandbox *sandbox, const Actor *actor, const char *type,
                  json_object *details)
{
    Actor labelled = actor ? *actor : (Actor){0};

    actor_complete(&labelled, NULL, sandbox->creator.task, sandbox->creator.step);
    events_emit(sandbox->owner->events,
                (Event){type, sandbox->tenant, sandbox->id, &labelled, details});
}

void sandbox_count_sent(Sandbox *sandbox, int64_t bytes)
{
    sandbox->sent_bytes += bytes;
}

SandboxRow *sandbox_copy_row(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox_row_copy(sandbox->row);
}

static SandboxInfo recall(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    Machine *machine = sandbox->instance.machine;
    SandboxRow *row = sandbox_row_copy(sandbox->row);

    sandbox_describe_stop(sandbox, row);
    return (SandboxInfo){
        .row = row,
        .cpu_used_ms = sandbox_cpu_used(sandbox),
        .pid = machine ? machine_pid(machine) : 0,
        .uid = machine ? machine_uid(machine) : 0,
        .stored_bytes = sandbox->stored_bytes,
    };
}

static SandboxInfo measure(Sandbox *sandbox, SandboxInfo info)
{
    if (!info.row->saved)
        return info;

    bool has_settled = now_ms() - info.row->paused_at > SIZE_SETTLES_MS;
    info.stored_bytes = snapshot_size(sandbox->owner->hypervisor, info.row->saved, NULL).own;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    if (has_settled && g_strcmp0(sandbox->row->saved, info.row->saved) == 0)
        sandbox->stored_bytes = info.stored_bytes;
    return info;
}

SandboxInfo sandbox_inspect(Sandbox *sandbox)
{
    return measure(sandbox, recall(sandbox));
}

SandboxInfo sandbox_inspect_cached(Sandbox *sandbox)
{
    SandboxInfo info = recall(sandbox);

    return info.stored_bytes ? info : measure(sandbox, info);
}

void sandbox_info_clear(SandboxInfo *info)
{
    sandbox_row_free(info->row);
}

SandboxRow *sandbox_next_row(const Sandbox *sandbox, const char *state)
{
    SandboxRow row = *sandbox->row;

    row.state = (char *)state;
    row.cpu_used_ms = sandbox_cpu_used(sandbox);
    row.alive_ms = row_alive_ms(&row, now_ms());
    row.running_since = 0;
    row.reason = row.detail = row.unsaved = NULL;
    row.machine = row.boot_id = row.saved = NULL;
    row.machine_cpu_ms = row.expires_at = row.paused_at = row.resumes_cold = 0;
    row.drained_ms = 0;
    return sandbox_row_copy(&row);
}

void row_set_running(SandboxRow *row, const Sandboxes *owner, Machine *machine)
{
    row->machine = g_strdup(machine_id(machine));
    row->machine_cpu_ms = machine_cpu_ms(machine);
    row->boot_id = g_strdup(owner->hypervisor->host.boot_id);
    row->running_since = now_ms();
    row->expires_at = row->running_since + row->timeout_ms;
}

/* Requests that wait for the session's next link fail. */
static void end_session(Sandbox *sandbox)
{
    if (sandbox->link_session)
        link_session_end(sandbox->link_session);
    g_clear_pointer(&sandbox->link_session, link_session_unref);
}

static void follow_session(Sandbox *sandbox)
{
    Guest *guest = sandbox->instance.guest;

    if (guest ? guest_session(guest) != sandbox->link_session
              : sandbox_row_is(sandbox->row, STATE_ENDED) || row_is_kept(sandbox->row))
        end_session(sandbox);
    if (guest && !sandbox->link_session)
        sandbox->link_session = link_session_ref(guest_session(guest));
}

void sandbox_install(Sandbox *sandbox, SandboxRow **row, Instance *instance)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    if (row) {
        sandbox_row_free(sandbox->row);
        sandbox->row = g_steal_pointer(row);
        sandbox->stored_bytes = 0;
    }
    if (instance) {
        Instance old = sandbox->instance;

        sandbox->supervisor_waits &= instance->machine == old.machine;
        sandbox->instance = *instance;
        *instance = old;
        sandbox_wire_network(sandbox);
    }
    follow_session(sandbox);
    instance_set_deadline(&sandbox->instance, sandbox->row);
    sandbox->last_visit = now_ms();
    g_cond_broadcast(&sandbox->changed);
}

bool sandbox_commit(Sandbox *sandbox, SandboxRow **row, Instance *instance, GError **error)
{
    bool pauses = (*row)->saved && !sandbox->row->saved;

    if (!store_put_sandboxes(sandbox->owner->store, row, 1, error))
        return false;
    sandbox_install(sandbox, row, instance);
    sandboxes_refile(sandbox->owner, sandbox);
    if (pauses)
        sandboxes_note_saved(sandbox->owner, sandbox->tenant, sandbox->row->saved);
    return true;
}

bool sandbox_reconnect(Sandbox *sandbox, int64_t timeout_ms, GError **error)
{
    Instance instance = {.machine = sandbox->instance.machine};

    if (!sandbox_check_not_cut_off(sandbox, error))
        return false;
    sandbox_install(sandbox, NULL, &instance);
    g_clear_pointer(&instance.guest, guest_hang_up);
    instance.session = sandbox->link_session;
    if (!instance_start(&instance, NULL, timeout_ms, sandbox->owner->options.guest_timeout_ms,
                        error)) {
        end_session(sandbox);
        return false;
    }
    sandbox_install(sandbox, NULL, &instance);
    return true;
}

static bool commit_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox->row);

    row->timeout_ms = timeout_ms;
    if (sandbox_row_is(row, STATE_RUNNING))
        row->expires_at = now_ms() + timeout_ms;
    else if (row->drained_ms)
        row->drained_ms = timeout_ms;
    if (!sandbox_commit(sandbox, &row, NULL, error))
        return false;
    sandbox_emit(sandbox, actor, "sandbox.timeout_set", event_with(NULL, "timeout_ms", timeout_ms));
    return true;
}

bool sandbox_set_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(Turn) turn = turn_take(sandbox, error);

    return turn && commit_timeout(sandbox, actor, timeout_ms, error);
}

bool sandbox_extend(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error)
{
    g_autoptr(Turn) turn = turn_take(sandbox, error);

    return turn && (sandbox->row->saved || sandbox->row->expires_at >= now_ms() + timeout_ms ||
                    commit_timeout(sandbox, actor, timeout_ms, error));
}
