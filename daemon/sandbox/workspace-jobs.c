/* Saving a sandbox's changes as its commands, cells and requests end, and whose work each version
 * is. */
#include "common/notice.h"
#include "daemon/guest/processes.h"
#include "daemon/sandbox/workspace-private.h"

enum {
    MAX_VIGILS = 64, /* each takes one of the link's streams */
    MAX_JOB_TEXT = 4096,
    MAX_CANDIDATES = 64,
    MAX_CANDIDATE_TEXT = 256,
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

/* A job whose changes are not SAVED stays a candidate for the next version. */
static void end_job(Mounts *mounts, int64_t id, bool saved)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    GList *link = find_job(mounts, id);

    if (!link)
        return;
    if (saved || mounts->unsaved_jobs.length >= MAX_CANDIDATES)
        job_free(link->data);
    else
        g_queue_push_head(&mounts->unsaved_jobs, link->data);
    g_queue_delete_link(&mounts->jobs, link);
}

/* Needs the lock. */
static void add_job(Mounts *mounts, int64_t id, const char *cause, const Actor *actor,
                    const char *text)
{
    Job job = {id, cause, *actor, g_strndup(text, MAX_JOB_TEXT), NULL};

    g_queue_push_head(&mounts->jobs, g_memdup2(&job, sizeof job));
}

static void add_candidates(json_object *candidates, const GQueue *jobs)
{
    for (const GList *link = jobs->head;
         link && json_object_array_length(candidates) < MAX_CANDIDATES; link = link->next) {
        const Job *job = link->data;
        g_autofree char *text =
            g_utf8_make_valid(job->text, strnlen(job->text, MAX_CANDIDATE_TEXT));
        json_object *candidate = event_details("command", text, NULL);

        actor_describe(&job->actor, candidate);
        json_object_array_add(candidates, candidate);
    }
}

/* Which process wrote a file is not known, so every job since the last save may have. Returns NULL
 * if that is one at most. Needs the lock. */
static json_object *list_candidates(const Mounts *mounts)
{
    if (mounts->jobs.length + mounts->unsaved_jobs.length < 2)
        return NULL;

    json_object *candidates = json_object_new_array();
    add_candidates(candidates, &mounts->jobs);
    add_candidates(candidates, &mounts->unsaved_jobs);
    return candidates;
}

static void note_saved(const Errand *errand, uint64_t number)
{
    Mounts *mounts = errand->sandbox->mounts;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    g_queue_clear_full(&mounts->unsaved_jobs, (GDestroyNotify)job_free);
    if (errand->mappings) {
        mounts->last_full_save = number;
        mounts->last_full_guest = errand->guest;
    }
}

bool mounts_exchange_for(Errand errand, int64_t id, GError **error)
{
    Mounts *mounts = errand.sandbox->mounts;
    const Actor *creator = &errand.sandbox->creator;
    uint64_t number = ++mounts->saves_begun;

    g_mutex_lock(&mounts->lock);
    const GList *own = id ? find_job(mounts, id) : NULL;
    const GList *link = own ?: mounts->jobs.head ?: mounts->unsaved_jobs.head;
    Job job = link ? *(Job *)link->data : (Job){.actor = *(errand.actor ?: creator)};
    g_autofree char *command = g_strdup(job.text);
    auto_json json_object *candidates = list_candidates(mounts);
    g_mutex_unlock(&mounts->lock);

    errand.cause = own ? job.cause : errand.cause;
    errand.actor = &job.actor;
    errand.command = command;
    errand.candidates = candidates;
    if (!mounts_exchange(&errand, error))
        return false;
    if (errand.cause)
        note_saved(&errand, number);
    return true;
}

/* The second look is because another thread may have been at it meanwhile. */
bool mounts_update(Sandbox *sandbox, Guest *guest, GError **error)
{
    bool is_new;

    if (!mounts_are_behind(sandbox->mounts, guest, &is_new))
        return true;

    g_autoptr(GMutexLocker) alone = g_mutex_locker_new(&sandbox->mounts->exchanging);
    return !mounts_are_behind(sandbox->mounts, guest, &is_new) ||
           mounts_exchange_for((Errand){sandbox, guest, .cause = is_new ? "reconnect" : NULL}, 0,
                               error);
}

void mounts_catch_up(Session *session)
{
    if (session->sandbox->mounts)
        mounts_update(session->sandbox, session->caller.guest, NULL);
}

/* While a command runs, only the start of another changes files under it. */
void mounts_enter(Session *session)
{
    Mounts *mounts = session->sandbox->mounts;
    bool is_new;

    if (!mounts || !mounts_are_behind(mounts, session->caller.guest, &is_new))
        return;
    g_mutex_lock(&mounts->lock);
    bool is_idle = g_queue_is_empty(&mounts->jobs);
    g_mutex_unlock(&mounts->lock);
    if (is_new || is_idle)
        mounts_catch_up(session);
}

/* For a job that has ended. A save that began since then has done the work, such as the last one
 * before a pause or an end, after which the guest cannot be asked. */
static bool save_job(Sandbox *sandbox, Guest *guest, int64_t id, GError **error)
{
    Mounts *mounts = sandbox->mounts;
    uint64_t begun = mounts->saves_begun;
    g_autoptr(GMutexLocker) alone = g_mutex_locker_new(&mounts->exchanging);

    if (mounts->last_full_save > begun && mounts->last_full_guest == guest)
        return true;
    if (guest_condition(guest) != GUEST_CONNECTED)
        return fail(error, ERROR_GUEST_LOST, "the link to the guest was cut");
    return mounts_exchange_for((Errand){sandbox, guest, .cause = "command", .mappings = id < 0}, id,
                               error);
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

    if (guest_await_process(guest, vigil->pid, DEADLINE_NEVER, &unsaved))
        end_job(mounts, vigil->pid, !unsaved || save_job(sandbox, guest, vigil->pid, NULL));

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

bool mounts_save_command(Session *session, int64_t pid, bool unsaved, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!session->sandbox->mounts)
        return true;
    while (unsaved && !save_job(session->sandbox, session->caller.guest, pid, &cause) &&
           error_is(cause, ERROR_GUEST_LOST)) {
        if (!session_renew(session, error))
            return false;
        g_clear_error(&cause);
    }
    end_job(session->sandbox->mounts, pid, !cause);
    if (session->job == pid)
        session->job = 0;
    return true;
}

bool mounts_save_cell(Session *session, json_object *done, GError **error)
{
    if (session->job < 0 && !mounts_save_command(session, session->job, true, error))
        return false;
    mounts_add_notices(session, done);
    return true;
}

static size_t count_notices(Mounts *mounts)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    return mounts->notices ? json_object_array_length(mounts->notices) : 0;
}

/* A reply for files has no notices, so one that is about the request becomes its error. Those from
 * FIRST on came with its save. While other jobs run, only the file's name tells whose they are. */
static bool check_taken(Mounts *mounts, size_t first, const char *path, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    for (size_t i = first; mounts->notices && i < json_object_array_length(mounts->notices); i++) {
        json_object *notice = json_object_array_get_idx(mounts->notices, i);
        bool is_denial = g_str_equal(message_string(notice, "kind", ""), "denied");
        g_autofree char *text = notice_text(notice);

        if (mounts->jobs.length == 0 ||
            g_str_equal(basename(path), basename(message_string(notice, "path", "")))) {
            size_t length = json_object_array_length(mounts->notices);

            json_object_array_del_idx(mounts->notices, i, mounts->jobs.length ? 1 : length - i);
            if (json_object_array_length(mounts->notices) == 0)
                g_clear_pointer(&mounts->notices, json_object_put);
            return fail(error, is_denial ? ERROR_DENIED : ERROR_CONFLICT, "%s", text);
        }
    }
    return true;
}

bool mounts_save_write(Session *session, GError **error)
{
    Mounts *mounts = session->sandbox->mounts;
    bool unsaved = true;

    if (session->job >= 0)
        return true;

    size_t earlier = count_notices(mounts);
    guest_await_process(session->caller.guest, 0, deadline_after(SIGN_OF_LIFE_MS), &unsaved);
    return mounts_save_command(session, session->job, unsaved, error) &&
           check_taken(mounts, earlier, session->written, error);
}

/* A session may have outlasted the link that it began with. */
static Guest *present_guest(Session *session)
{
    Sandbox *sandbox = session->sandbox;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    Guest *guest = session->generation == sandbox->generation ? sandbox->instance.guest : NULL;

    return guest_ref(guest ?: session->caller.guest);
}

/* A cell or a request ends with its caller's going. A command may go on. */
void mounts_leave(Session *session)
{
    Sandbox *sandbox = session->sandbox;
    int64_t id = session->job;

    if (!id)
        return;

    g_autoptr(Guest) guest = present_guest(session);
    session->job = 0;
    if (id < 0) {
        end_job(sandbox->mounts, id, save_job(sandbox, guest, id, NULL));
    } else {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->mounts->lock);
        GList *link = find_job(sandbox->mounts, id);

        if (link)
            watch_job(sandbox, guest, link);
    }
}

static void begin_job(Session *session, int64_t pid, const char *cause, const char *text)
{
    Mounts *mounts = session->sandbox->mounts;

    mounts_leave(session);
    end_job(mounts, pid, true);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    session->job = pid ?: --mounts->last_request;
    add_job(mounts, session->job, cause, &session->actor, text);
}

void mounts_note_start(Session *session, int64_t pid, const char *text)
{
    if (session->sandbox->mounts)
        begin_job(session, pid, pid ? "command" : "cell", text);
}

/* All the files of one request make one version. */
void mounts_note_write(Session *session, const char *verb, const char *path)
{
    if (!session->sandbox->mounts || session->job < 0)
        return;

    g_autofree char *text = g_strconcat(verb, " ", path, NULL);
    begin_job(session, 0, "files", text);
    g_free(session->written);
    session->written = g_strdup(path);
}

void mounts_add_notices(Session *session, json_object *object)
{
    Mounts *mounts = session->sandbox->mounts;
    json_object *notices = mounts ? mounts_take_notices(mounts) : NULL;

    if (notices)
        json_object_object_add(object, "notices", notices);
}

json_object *mounts_save(Session *session, GError **error)
{
    Sandbox *sandbox = session->sandbox;
    Mounts *mounts = sandbox->mounts;
    Errand errand = {sandbox, session->caller.guest, &session->actor, .cause = "request",
                     .mappings = true};

    if (!mounts) {
        fail(error, ERROR_CONFLICT, "the sandbox has no workspace");
        return NULL;
    }

    g_autoptr(GMutexLocker) alone = g_mutex_locker_new(&mounts->exchanging);
    if (!mounts_exchange_for(errand, 0, error))
        return NULL;

    json_object *reply = json_object_new_object(),
                *versions = message_add_object(reply, "versions");
    mounts_add_notices(session, reply);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++)
        message_set_int(versions, workspace_name(mount->workspace), mount->version);
    return reply;
}

/* Of a command that an earlier daemon or a fork's parent started, only the guest can tell. */
void mounts_watch_commands(Sandbox *sandbox, Guest *guest)
{
    g_autoptr(GPtrArray) processes = guest_list_processes(INTERNAL_CALLER(guest), NULL);
    Mounts *mounts = sandbox->mounts;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);

    for (guint i = 0; processes && i < processes->len && mounts->jobs.length < MAX_VIGILS; i++) {
        const ProcessEntry *process = processes->pdata[i];

        if (!process->ended && process->pid > 0 && !find_job(mounts, process->pid))
            add_job(mounts, process->pid, "command", &sandbox->creator,
                    message_text(process->argv, NULL));
    }
    for (GList *link = mounts->jobs.head, *next; link; link = next) {
        next = link->next;
        if (((Job *)link->data)->id > 0)
            watch_job(sandbox, guest, link);
    }
}
