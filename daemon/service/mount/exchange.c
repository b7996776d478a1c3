/* Carries changes between a guest's copy and its workspace. */
#include "daemon/service/mount/private.h"

enum {
    MOST_NOTICES_KEPT = 100,
    OFFER_COST = 768, /* of the host's memory, beside three times the path */
    MOST_ROUNDS = 4,  /* of asking for the rest of units */
};

typedef struct {
    const SyncRequest *request;
    Mounts *mounts;
    Mount *mount;
    Author author;
    Merge *merge;
    Sync *sync;
    Charge charge;
    json_object *resend;
    char *too_deep; /* the first folder that holds a path past the limits */
} Exchange;

static void exchange_clear(Exchange *exchange)
{
    g_clear_pointer(&exchange->sync, sync_close);
    g_clear_pointer(&exchange->merge, merge_free);
    g_clear_pointer(&exchange->too_deep, g_free);
    charge_release(&exchange->charge);
}

static void exchange_finish(Exchange *exchange)
{
    exchange_clear(exchange);
    json_object_put(exchange->resend);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_finish)

static void append_notice(json_object **notices, const Mount *mount, const Notice *notice)
{
    *notices = *notices ?: json_object_new_array();
    json_object_array_add(*notices,
                          event_details("kind", notice->kind, "workspace",
                                        workspace_name(mount->workspace), "path", notice->path,
                                        "copy", notice->copy, "message", notice->message, NULL));
}

static void notify(const Notice *notice, void *context)
{
    Exchange *exchange = context;
    Mounts *mounts = exchange->mounts;
    bool is_conflict = g_str_equal(notice->kind, "conflict");

    workspace_emit(
        exchange->mount->workspace, &exchange->author,
        is_conflict ? "workspace.conflicted" : "workspace.denied",
        event_details("path", notice->path, "copy", notice->copy, "detail", notice->message, NULL));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    size_t room = is_conflict ? 2 * MOST_NOTICES_KEPT : MOST_NOTICES_KEPT; /* no denial hides one */
    if (!mounts->notices || json_object_array_length(mounts->notices) < room)
        append_notice(&mounts->notices, exchange->mount, notice);
}

json_object *mounts_take_notices(Mounts *mounts)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    json_object *notices = g_steal_pointer(&mounts->notices);

    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        if (mount->unsaved)
            append_notice(&notices, mount,
                          &(Notice){"unsaved", .message = mount->unsaved->message});
        if (mount->stale)
            append_notice(&notices, mount, &(Notice){"stale", .message = mount->stale->message});
    }
    return notices;
}

static bool take_deltas(Exchange *exchange, GError **error)
{
    Delta delta;

    do {
        if (!sync_receive(exchange->sync, &delta, error) ||
            (delta.path &&
             !charge_add(&exchange->charge, OFFER_COST + 3 * strlen(delta.path), error)) ||
            !merge_take(exchange->merge, &delta, sync_read, exchange->sync, error))
            return false;
        if (delta.kind == DELTA_TOO_DEEP && !exchange->too_deep)
            exchange->too_deep = g_strdup(delta.path);
    } while (delta.kind != DELTA_END);
    return true;
}

static bool update_copy(Exchange *exchange, GError **error)
{
    DeltaSink sink = {sync_send, sync_write, exchange->sync};
    Mount *mount = exchange->mount;
    CatchUpResult catch_up;
    bool current;

    if (!merge_catch_up(exchange->merge, &sink, &catch_up, error) ||
        !sync_finish(exchange->sync, catch_up.stamp, &current, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&exchange->mounts->lock);
    g_clear_pointer(&mount->guest, guest_unref);
    mount->guest = guest_ref(exchange->request->guest);
    mount->state = current ? catch_up.state : UINT64_MAX;
    mount->version = catch_up.version;
    return true;
}

/* Notes in *STORED, a member of the mount, how one direction went. CAUSE is NULL on success. */
static void note_outcome(Exchange *exchange, GError **stored, const char *what, GError **cause)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&exchange->mounts->lock);

    g_clear_error(stored);
    if (*cause) {
        fail_within(cause, "%s", what);
        *stored = g_error_copy(*cause);
    }
}

static void prepare(Exchange *exchange, const SyncRequest *request, Mount *mount)
{
    Mounts *mounts = request->mounts;
    const SandboxFacts *sandbox = sandbox_facts(mounts->sandbox);

    *exchange = (Exchange){
        .request = request,
        .mounts = mounts,
        .mount = mount,
        .author = {sandbox->tenant, *request->actor, mounts->key, sandbox->id, request->command,
                   request->candidates},
        .charge.budget = sandbox->budget,
        .resend = json_object_new_array(),
    };
}

static bool begin(Exchange *exchange, GError **error)
{
    const SyncRequest *request = exchange->request;
    const Mount *mount = exchange->mount;

    exchange_clear(exchange);
    exchange->merge =
        merge_new(mount->workspace, &exchange->author, mount->read_only, notify, exchange);

    SyncOptions options = {
        .name = workspace_id(mount->workspace),
        .path = mount->path,
        .user = exchange->mounts->user,
        .id = merge_id(exchange->merge),
        .resend = exchange->resend,
        .read_only = mount->read_only,
        .send = request->cause != NULL,
        .mappings = request->mappings,
        .remember = request->remember,
    };
    return (exchange->sync = sync_open(request->guest, &options, &exchange->mounts->limit, error));
}

/* The guest's half of an exchange, and the commit. */
static bool take_changes(Exchange *exchange, GError **error)
{
    const char *cause = exchange->request->cause;

    for (int round = 1; begin(exchange, error) && take_deltas(exchange, error); round++) {
        if (!cause ||
            merge_commit(exchange->merge, cause, &exchange->mounts->limit, exchange->resend, error))
            return true;
        if (!merge_needs_more(exchange->merge) || round == MOST_ROUNDS)
            break;
        g_clear_error(error);
    }
    return false;
}

/* The other changes are saved, but the sandbox must not end as if all were. */
static bool check_depth(const Exchange *exchange, GError **error)
{
    return !exchange->too_deep ||
           fail(error, ERROR_TOO_LARGE,
                "a path beneath %.200s has over %d bytes or %d levels: move or remove it",
                exchange->too_deep, DELTA_MAX_PATH, DELTA_MAX_DEPTH);
}

/* *RECEIVED says that the first half went well. */
static bool exchange_one(const SyncRequest *request, Mount *mount, bool *received, GError **error)
{
    g_autoptr(GError) stale = NULL;
    g_auto(Exchange) exchange;

    prepare(&exchange, request, mount);
    *received = take_changes(&exchange, error);

    bool is_saved = *received && check_depth(&exchange, error);
    if (request->cause)
        note_outcome(&exchange, &mount->unsaved, "the changes are not saved", error);
    if (request->cause && *error)
        workspace_emit(mount->workspace, &exchange.author, "workspace.unsaved",
                       event_details("detail", (*error)->message, NULL));
    if (request->is_last || (request->cause && !*received))
        return is_saved;

    GError **outcome = *received && !is_saved ? &stale : error;
    bool is_current = *received && update_copy(&exchange, outcome);
    note_outcome(&exchange, &mount->stale, "the sandbox's copy is not up to date", outcome);
    return is_saved && is_current;
}

/* A copy whose changes are refused keeps them, and still gets those of others. */
bool mounts_exchange(const SyncRequest *request, GError **error)
{
    Mounts *mounts = request->mounts;
    SyncRequest fetching = *request;
    bool all_done = true;

    fetching.cause = NULL;
    for (Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        g_autoptr(GError) cause = NULL, second_cause = NULL;
        bool received;

        if (exchange_one(request, mount, &received, &cause))
            continue;
        if (request->cause && !received && !request->is_last &&
            !error_is(cause, ERROR_GUEST_SILENT))
            exchange_one(&fetching, mount, &received, &second_cause);
        if (all_done)
            g_propagate_error(error, g_steal_pointer(&cause));
        all_done = false;
    }
    return all_done;
}

bool mounts_are_behind(Mounts *mounts, const Guest *guest, bool *is_new)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    bool is_behind = *is_new = false;

    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        *is_new |= mount->guest != guest;
        is_behind |= mount->state != workspace_state(mount->workspace);
    }
    return is_behind || *is_new;
}
