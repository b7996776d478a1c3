/* Workspaces through a sandbox's life: its start, each new link, and the save before it stops. */
#include "daemon/service/mount/private.h"

enum {
    /* During an operation, no deadline of the sandbox's would stop a guest that is slow on purpose.
     */
    GUEST_TIMEOUTS_IN_A_SAVE = 4
};

static bool admit(void *context, const SandboxRow *row, bool is_new, GError **error)
{
    const MountService *service = context;

    return !is_new || !row->mounts || !sandboxes_keep_too_many(service->sandboxes, row->tenant) ||
           fail(error, ERROR_QUOTA,
                "%d sandboxes are kept with changes that are not saved: save or remove some before "
                "starting another with a workspace",
                MAX_KEPT_SANDBOXES);
}

static int64_t stored_bytes(void *service, const char *tenant)
{
    return workspaces_stored_bytes(((MountService *)service)->workspaces, tenant);
}

static void *open_sandbox(void *service, Sandbox *sandbox, const SandboxRow *row)
{
    auto_json json_object *list =
        sandbox_row_is(row, STATE_ENDED) ? NULL : mounts_parse(row->mounts);
    Mounts *mounts = list ? g_new0(Mounts, 1) : NULL;

    if (!mounts)
        return NULL;
    mounts->service = service;
    mounts->sandbox = sandbox;
    mounts->key = g_strdup(mount_text(mount_at(list, 0), "key"));
    mounts->user = g_strdup(row->user);
    mounts->limit = DEADLINE_NEVER;
    g_mutex_init(&mounts->exchanging);
    g_mutex_init(&mounts->lock);
    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);
        Workspace *workspace = mount_open(mounts->service->workspaces, mount, NULL);

        if (workspace)
            mounts->each[mounts->count++] =
                (Mount){.workspace = workspace,
                        .path = g_strdup(mount_text(mount, "path")),
                        .read_only = message_bool(mount, "read_only", false)};
    }
    return mounts;
}

static void close_sandbox(void *state)
{
    g_autofree Mounts *mounts = state;

    for (Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        workspace_unref(mount->workspace);
        g_clear_pointer(&mount->guest, guest_unref);
        g_clear_error(&mount->unsaved);
        g_clear_error(&mount->stale);
        g_free(mount->path);
    }
    g_clear_pointer(&mounts->known_guest, guest_unref);
    g_queue_clear_full(&mounts->jobs, (GDestroyNotify)job_free);
    g_queue_clear_full(&mounts->unsaved_jobs, (GDestroyNotify)job_free);
    json_object_put(mounts->notices);
    g_mutex_clear(&mounts->exchanging);
    g_mutex_clear(&mounts->lock);
    g_free(mounts->key);
    g_free(mounts->user);
}

/* Returns whether GUEST is a new link. */
static bool note_guest(Mounts *mounts, Guest *guest)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    if (guest == mounts->known_guest)
        return false;
    g_clear_pointer(&mounts->known_guest, guest_unref);
    mounts->known_guest = guest_ref(guest);
    return true;
}

/* Fills the new sandbox's copies. Only a guest from a snapshot has commands for `tick` to find. */
static bool created(void *state, const SandboxSpec *spec, GError **error)
{
    Mounts *mounts = state;
    Sandbox *sandbox = mounts->sandbox;
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);
    Guest *guest = operation ? sandbox_guest(sandbox) : NULL;

    if (!guest)
        return operation != NULL;
    if (!spec->from)
        note_guest(mounts, guest);
    mounts->limit =
        deadline_after(MAX(sandbox_row(sandbox)->timeout_ms, mounts->service->longest_save_ms));
    if (mounts_update(mounts, guest, error)) {
        mounts->limit = DEADLINE_NEVER;
        return true;
    }
    sandbox_abort(sandbox, "its workspace could not be attached");
    return fail_within(error, "cannot attach the workspace");
}

typedef struct {
    Sandbox *sandbox;
    Guest *guest;
} NewLink;

/* The copy may hold changes that an earlier daemon did not get to save. */
static void *catch_up(void *argument)
{
    g_autofree NewLink *link = argument;
    g_autoptr(Sandbox) sandbox = link->sandbox;
    g_autoptr(Guest) guest = link->guest;

    mounts_watch_commands(mounts_of(sandbox), guest);
    mounts_update(mounts_of(sandbox), guest, NULL);
    return NULL;
}

/* With each new link, finds out what has happened without one. */
static void tick(void *state)
{
    Mounts *mounts = state;
    g_autoptr(Guest) guest = sandbox_ref_guest(mounts->sandbox);

    if (!guest || !note_guest(mounts, guest))
        return;

    NewLink link = {sandbox_ref(mounts->sandbox), g_steal_pointer(&guest)};
    g_thread_unref(g_thread_new("workspace", catch_up, g_memdup2(&link, sizeof link)));
}

static bool holds_work(void *state)
{
    const Mounts *mounts = state;

    for (size_t i = 0; i < mounts->count; i++)
        if (!mounts->each[i].read_only)
            return true;
    return false;
}

static bool is_saving(void *state)
{
    const Mounts *mounts = state;

    return mounts->saving && deadline_remaining(mounts->limit) != 0;
}

/* The limit also cuts short an exchange that is under way. */
static void set_saving(Mounts *mounts, bool saving)
{
    mounts->limit = saving ? deadline_after(mounts->service->longest_save_ms) : DEADLINE_NEVER;
    mounts->saving = saving;
}

/* A sandbox whose time ran out while no daemon was there has no link yet. */
static Guest *reach_guest(Mounts *mounts)
{
    Guest *guest = sandbox_reach_guest(mounts->sandbox, PING_TIMEOUT_MS);

    return guest && guest_await_process(guest, 0, deadline_after(PING_TIMEOUT_MS), &(bool){false})
               ? guest
               : NULL;
}

static bool fail_unreachable(Mounts *mounts, GError **error)
{
    static const char detail[] = "the guest could not be asked for its changes to the workspace";
    const SandboxFacts *sandbox = sandbox_facts(mounts->sandbox);
    Author author = {sandbox->tenant, sandbox->creator, .sandbox = sandbox->id};

    for (size_t i = 0; i < mounts->count; i++)
        workspace_emit(mounts->each[i].workspace, &author, "workspace.unsaved",
                       event_details("detail", detail, NULL));
    return fail(error, ERROR_GUEST_SILENT, detail);
}

/* An exchange also fails if others' versions cannot be brought in, which loses nothing. */
static bool check_saved(Mounts *mounts, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++)
        if (mount->unsaved && !mount->read_only)
            return fail(error, mount->unsaved->code, "workspace %s: %s",
                        workspace_name(mount->workspace), mount->unsaved->message);
    return true;
}

/*
 * Until after_save(), it holds back all other saves, and so every reply that depends on one. It
 * waits a few seconds for a guest that is silent, and longer for one that is slow. Before a pause
 * or a snapshot, it leaves the commands frozen.
 */
static bool before_save(void *state, SaveReason reason, GError **error)
{
    static const char *const causes[] = {"pause", "snapshot", "sandbox rollback", "end"};
    Mounts *mounts = state;
    bool is_last = reason >= BEFORE_ROLLBACK;

    set_saving(mounts, true);
    g_mutex_lock(&mounts->exchanging);
    set_saving(mounts, false);
    if (!sandbox_has_instance(mounts->sandbox) || (is_last && !holds_work(mounts)))
        return true;

    SyncRequest request = {
        .mounts = mounts,
        .guest = reach_guest(mounts),
        .cause = causes[reason],
        .mappings = true,
        .remember = !is_last,
        .is_last = is_last,
    };
    if (!request.guest)
        return !holds_work(mounts) || fail_unreachable(mounts, error);
    set_saving(mounts, true);
    if (!is_last)
        guest_freeze(request.guest, PING_TIMEOUT_MS);
    mounts_exchange_for(request, 0, NULL);
    set_saving(mounts, false);
    return check_saved(mounts, error);
}

static void after_save(void *state)
{
    g_mutex_unlock(&((Mounts *)state)->exchanging);
}

const Service mount_service = {
    .prepare = mounts_prepare,
    .admit = admit,
    .check_reuse = mounts_check_reuse,
    .check_rollback = mounts_check_rollback,
    .claim = mounts_claim,
    .assign = mounts_assign,
    .release = mounts_release,
    .stored_bytes = stored_bytes,
    .open = open_sandbox,
    .close = close_sandbox,
    .created = created,
    .tick = tick,
    .session_begin = mounts_session_begin,
    .session_end = mounts_session_end,
    .holds_work = holds_work,
    .is_saving = is_saving,
    .before_save = before_save,
    .after_save = after_save,
    .describe_snapshot = mounts_describe_snapshot,
    .roll_back = mounts_roll_back,
};

static int64_t room_left(const char *tenant, const char *sandbox, GError **why, void *service)
{
    return sandboxes_room_left(((MountService *)service)->sandboxes, tenant, sandbox, why);
}

bool mount_service_add(Sandboxes *sandboxes, Store *store, Events *events, const char *state_dir,
                       int64_t guest_timeout_ms, GError **error)
{
    MountService *service = g_new(MountService, 1);

    *service = (MountService){sandboxes, store, NULL, GUEST_TIMEOUTS_IN_A_SAVE * guest_timeout_ms};
    sandboxes_add_service(sandboxes, &mount_service, service);
    return (service->workspaces = workspaces_open(store, events, state_dir, room_left,
                                                  mounts_list_users, service, error));
}

Workspaces *sandboxes_workspaces(Sandboxes *sandboxes)
{
    return ((MountService *)sandboxes_context(sandboxes, &mount_service))->workspaces;
}
