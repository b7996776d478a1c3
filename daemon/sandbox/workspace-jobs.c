/* The moments at which a sandbox's changes are saved, and whose work each version is. */
#include "daemon/guest/processes.h"
#include "daemon/sandbox/workspace-private.h"

enum {
    MAX_VIGILS = 64, /* each takes one of the link's streams */
    MAX_JOB_TEXT = 4096,
    SIGN_OF_LIFE_MS = 5000,
    PATIENCES_IN_A_TURN = 4,
};

void job_free(Job *job)
{
    g_free(job->text);
    g_free(job);
}

/* Needs the lock. */
static GList *find_job(Mounts *mounts, int64_t id)
{
    GList *link = mounts->jobs.head;

    while (link && ((Job *)link->data)->id != id)
        link = link->next;
    return link;
}

static void drop_job(Mounts *mounts, int64_t id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    GList *link = find_job(mounts, id);

    if (link) {
        job_free(link->data);
        g_queue_delete_link(&mounts->jobs, link);
    }
}

/* Needs the lock. */
static void add_job(Mounts *mounts, int64_t id, const Actor *actor, const char *text)
{
    Job job = {id, *actor, g_strndup(text, MAX_JOB_TEXT), NULL};

    g_queue_push_head(&mounts->jobs, g_memdup2(&job, sizeof job));
}

/* Runs ERRAND in the name of the job ID. With 0 it is the latest job's, which is most likely to
 * have made the changes that no command's end accounts for. Needs `exchanging`. */
static bool run_as_job(Errand errand, int64_t id, GError **error)
{
    Mounts *mounts = errand.sandbox->mounts;

    g_mutex_lock(&mounts->lock);
    const GList *link = id ? find_job(mounts, id) : mounts->jobs.head;
    const Job *job = link ? link->data : NULL;
    Actor actor = job ? job->actor : errand.sandbox->creator;
    g_autofree char *command = job ? g_strdup(job->text) : NULL;
    g_mutex_unlock(&mounts->lock);

    errand.actor = errand.actor ?: &actor;
    errand.command = command;
    return mounts_exchange(&errand, error);
}

static bool run_errand(Errand errand, int64_t job, GError **error)
{
    g_autoptr(GMutexLocker) alone = g_mutex_locker_new(&errand.sandbox->mounts->exchanging);

    return run_as_job(errand, job, error);
}

/* Over a new link, the copy may also hold what an earlier daemon did not live to save. The second
 * look is because another thread may have been at it meanwhile. */
static bool catch_up(Sandbox *sandbox, Guest *guest, GError **error)
{
    bool is_new;

    if (!mounts_are_behind(sandbox->mounts, guest, &is_new))
        return true;

    g_autoptr(GMutexLocker) alone = g_mutex_locker_new(&sandbox->mounts->exchanging);
    return !mounts_are_behind(sandbox->mounts, guest, &is_new) ||
           run_as_job((Errand){sandbox, guest, .cause = is_new ? "reconnect" : NULL}, 0, error);
}

void mounts_catch_up(Visit *visit)
{
    if (visit->sandbox->mounts)
        catch_up(visit->sandbox, visit->caller.guest, NULL);
}

/* While a command runs, only the start of another changes files under it. */
void mounts_enter(Visit *visit)
{
    Mounts *mounts = visit->sandbox->mounts;
    bool is_new;

    if (!mounts || !mounts_are_behind(mounts, visit->caller.guest, &is_new))
        return;
    g_mutex_lock(&mounts->lock);
    bool is_idle = g_queue_is_empty(&mounts->jobs);
    g_mutex_unlock(&mounts->lock);
    if (is_new || is_idle)
        mounts_catch_up(visit);
}

static bool save_job(Sandbox *sandbox, Guest *guest, int64_t id, GError **error)
{
    Errand errand = {sandbox, guest, .cause = id < 0 ? "cell" : "command", .mappings = id < 0};

    return run_errand(errand, id, error);
}

/* What a thread needs that waits for a command whose output nobody reads. */
typedef struct {
    Sandbox *sandbox;
    Guest *guest;
    int64_t pid;
} Vigil;

/* If the link goes first, the job stays, and is watched again over the next. */
static void *await_exit(void *argument)
{
    g_autofree Vigil *vigil = argument;
    g_autoptr(Sandbox) sandbox = vigil->sandbox;
    g_autoptr(Guest) guest = vigil->guest;
    Mounts *mounts = sandbox->mounts;
    bool unsaved;

    if (guest_await_process(guest, vigil->pid, DEADLINE_NEVER, &unsaved)) {
        if (unsaved)
            save_job(sandbox, guest, vigil->pid, NULL);
        drop_job(mounts, vigil->pid);
    }

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    GList *link = find_job(mounts, vigil->pid);
    if (link && ((Job *)link->data)->watched_over == guest)
        ((Job *)link->data)->watched_over = NULL;
    mounts->vigils--;
    return NULL;
}

/* Needs the lock. Past the limit, a command's changes go into whichever version comes next. */
static void watch_job(Sandbox *sandbox, Guest *guest, GList *link)
{
    Mounts *mounts = sandbox->mounts;
    Job *job = link->data;

    if (job->watched_over == guest)
        return;
    if (mounts->vigils >= MAX_VIGILS) {
        job_free(job);
        g_queue_delete_link(&mounts->jobs, link);
        return;
    }

    Vigil vigil = {sandbox_ref(sandbox), guest_ref(guest), job->id};
    mounts->vigils++;
    job->watched_over = guest;
    g_thread_unref(g_thread_new("workspace", await_exit, g_memdup2(&vigil, sizeof vigil)));
}

void mounts_note_exit(Visit *visit, int64_t pid, bool unsaved)
{
    g_autoptr(GError) error = NULL;

    if (!visit->sandbox->mounts)
        return;
    while (unsaved && !save_job(visit->sandbox, visit->caller.guest, pid, &error) &&
           error_is(error, ERROR_GUEST_LOST) && visit_renew(visit, NULL))
        g_clear_error(&error);
    drop_job(visit->sandbox->mounts, pid);
    if (visit->job == pid)
        visit->job = 0;
}

void mounts_note_done(Visit *visit, json_object *done)
{
    if (visit->job < 0)
        mounts_note_exit(visit, visit->job, true);
    mounts_add_notices(visit, done);
}

/* A cell ends with its caller's going. A command may go on. */
void mounts_leave(Visit *visit)
{
    Sandbox *sandbox = visit->sandbox;
    int64_t id = visit->job;

    visit->job = 0;
    if (id < 0) {
        if (guest_condition(visit->caller.guest) == GUEST_CONNECTED)
            save_job(sandbox, visit->caller.guest, id, NULL);
        drop_job(sandbox->mounts, id);
    } else if (id > 0) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->mounts->lock);
        GList *link = find_job(sandbox->mounts, id);

        if (link)
            watch_job(sandbox, visit->caller.guest, link);
    }
}

void mounts_note_start(Visit *visit, int64_t pid, const char *text)
{
    Mounts *mounts = visit->sandbox->mounts;

    if (!mounts)
        return;
    mounts_leave(visit);
    drop_job(mounts, pid);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    visit->job = pid ?: --mounts->last_cell;
    add_job(mounts, visit->job, &visit->actor, text);
}

void mounts_add_notices(Visit *visit, json_object *object)
{
    Mounts *mounts = visit->sandbox->mounts;
    json_object *notices = mounts ? mounts_take_notices(mounts) : NULL;

    if (notices)
        json_object_object_add(object, "notices", notices);
}

json_object *mounts_save(Visit *visit, GError **error)
{
    Sandbox *sandbox = visit->sandbox;
    Mounts *mounts = sandbox->mounts;
    Errand errand = {sandbox, visit->caller.guest, &visit->actor, .cause = "request",
                     .mappings = true};

    if (!mounts)
        fail(error, ERROR_CONFLICT, "the sandbox has no workspace");
    if (!mounts || !run_errand(errand, 0, error))
        return NULL;

    json_object *reply = json_object_new_object(),
                *versions = message_add_object(reply, "versions");
    mounts_add_notices(visit, reply);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++)
        message_set_int(versions, workspace_name(mount->workspace), mount->version);
    return reply;
}

/* With the turn taken, no deadline of the sandbox's would stop a guest that dawdles. */
static int64_t longest_wait(const Sandbox *sandbox)
{
    return PATIENCES_IN_A_TURN * sandbox->owner->options.guest_timeout_ms;
}

/* A sandbox whose time ran out while no daemon was there has no link yet. */
static Guest *reach(Sandbox *sandbox)
{
    Guest *guest = sandbox->instance.guest;

    if ((!guest || guest_condition(guest) == GUEST_DISCONNECTED) &&
        !machine_await_exit(sandbox->instance.machine, 0))
        sandbox_reconnect(sandbox, SIGN_OF_LIFE_MS, NULL);
    guest = sandbox->instance.guest;
    return guest && guest_await_process(guest, 0, deadline_after(SIGN_OF_LIFE_MS), &(bool){false})
               ? guest
               : NULL;
}

void mounts_save_before(Sandbox *sandbox, Occasion occasion)
{
    static const char *const causes[] = {"pause", "snapshot", "sandbox rollback", "end"};
    Mounts *mounts = sandbox->mounts;

    if (!mounts || !sandbox->instance.machine)
        return;

    Errand errand = {
        .sandbox = sandbox,
        .guest = reach(sandbox),
        .cause = causes[occasion],
        .mappings = true,
        .remember = occasion < BEFORE_ROLLBACK,
        .is_last = occasion >= BEFORE_ROLLBACK,
    };
    Author author = {sandbox->tenant, sandbox->creator, .sandbox = sandbox->id};
    for (size_t i = 0; !errand.guest && i < mounts->count; i++)
        workspace_emit(mounts->each[i].workspace, &author, "workspace.unsaved",
                       event_details("detail", "the guest could not be asked for changes", NULL));
    if (!errand.guest)
        return;
    mounts->limit = deadline_after(longest_wait(sandbox));
    mounts->saving = true;
    run_errand(errand, 0, NULL);
    mounts->saving = false;
    mounts->limit = DEADLINE_NEVER;
}

bool mounts_are_saving(const Sandbox *sandbox)
{
    const Mounts *mounts = sandbox->mounts;

    return mounts && mounts->saving && deadline_remaining(mounts->limit) != 0;
}

bool mounts_have_new_link(const Sandbox *sandbox)
{
    return sandbox->mounts && sandbox->instance.guest != sandbox->mounts->joined;
}

/* Of a command that an earlier daemon or a fork's parent started, only the guest can tell. */
static void watch_all(Sandbox *sandbox, Guest *guest)
{
    g_autoptr(GPtrArray) processes = guest_list_processes(UNATTENDED(guest), NULL);
    Mounts *mounts = sandbox->mounts;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    for (guint i = 0; processes && i < processes->len && mounts->jobs.length < MAX_VIGILS; i++) {
        const ProcessEntry *process = processes->pdata[i];

        if (!process->ended && process->pid > 0 && !find_job(mounts, process->pid))
            add_job(mounts, process->pid, &sandbox->creator, message_text(process->argv, NULL));
    }
    for (GList *link = mounts->jobs.head, *next; link; link = next) {
        next = link->next;
        if (((Job *)link->data)->id > 0)
            watch_job(sandbox, guest, link);
    }
}

static void *rejoin(void *argument)
{
    g_autofree Vigil *vigil = argument;
    g_autoptr(Sandbox) sandbox = vigil->sandbox;
    g_autoptr(Guest) guest = vigil->guest;

    watch_all(sandbox, guest);
    catch_up(sandbox, guest, NULL);
    return NULL;
}

/* Needs the turn. */
static void join(Sandbox *sandbox)
{
    g_clear_pointer(&sandbox->mounts->joined, guest_unref);
    sandbox->mounts->joined = guest_ref(sandbox->instance.guest);
}

/* On a thread of its own, so that a removal never takes a long exchange for a stuck change. */
void mounts_rejoin(Sandbox *sandbox)
{
    Guest *guest = sandbox->instance.guest;
    Vigil vigil = {sandbox_ref(sandbox), guest_ref(guest), 0};

    join(sandbox);
    g_thread_unref(g_thread_new("workspace", rejoin, g_memdup2(&vigil, sizeof vigil)));
}

/* Only a guest from a snapshot has commands that a rejoining would find. */
bool mounts_attach(Sandbox *sandbox, GError **error)
{
    if (!sandbox->mounts)
        return true;

    g_autoptr(Turn) turn = turn_take(sandbox, error);
    Guest *guest = turn ? sandbox->instance.guest : NULL;
    if (!turn)
        return false;
    if (guest && !sandbox->row->origin)
        join(sandbox);
    sandbox->mounts->limit = deadline_after(MAX(sandbox->row->timeout_ms, longest_wait(sandbox)));
    if (!guest || catch_up(sandbox, guest, error)) {
        sandbox->mounts->limit = DEADLINE_NEVER;
        return true;
    }
    sandbox_end(sandbox, REASON_START_FAILED, "its workspace could not be attached");
    return fail_within(error, "cannot attach the workspace");
}
