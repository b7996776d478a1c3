/* Carries changes between a guest's copy and its workspace. */
#include "daemon/sandbox/workspace-private.h"

enum {
    MOST_NOTICES_KEPT = 100,
    OFFER_COST = 512, /* of the host's memory, beside three times the path */
};

typedef struct {
    const Errand *errand;
    Mounts *mounts;
    Mount *mount;
    Author author;
    Merge *merge;
    Sync *sync;
    Tab tab;
    int64_t too_deep;
} Exchange;

static const DeltaKind delta_kinds[] = {
    [NODE_NONE] = DELTA_GONE,
    [NODE_FILE] = DELTA_FILE,
    [NODE_SYMLINK] = DELTA_SYMLINK,
    [NODE_FOLDER] = DELTA_FOLDER,
};

static void exchange_clear(Exchange *exchange)
{
    g_clear_pointer(&exchange->sync, sync_close);
    g_clear_pointer(&exchange->merge, merge_free);
    tab_settle(&exchange->tab);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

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
    if (!mounts->notices || json_object_array_length(mounts->notices) < MOST_NOTICES_KEPT)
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

static void report_too_deep(Exchange *exchange, const char *path)
{
    g_autofree char *message =
        g_strdup_printf("%s: a path beneath it has over %d bytes or %d levels, and is not saved",
                        path, DELTA_MAX_PATH, DELTA_MAX_DEPTH);

    if (exchange->too_deep++ == 0)
        notify(&(Notice){"denied", path, .message = message}, exchange);
}

static bool take_delta(Exchange *exchange, const Delta *delta, GError **error)
{
    if (delta->kind == DELTA_TOO_DEEP)
        report_too_deep(exchange, delta->path);
    for (NodeKind kind = NODE_NONE; kind <= NODE_FOLDER; kind++) {
        Node node = node_new(kind);

        if (delta->kind != delta_kinds[kind])
            continue;
        node.mode = kind == NODE_SYMLINK ? node.mode : delta->mode;
        node.size = delta->size;
        node.modified_ns = MAX(delta->modified_ns, 0);
        return tab_charge(&exchange->tab, OFFER_COST + 3 * strlen(delta->path), error) &&
               merge_offer(exchange->merge, delta->path, node, delta->token, sync_read,
                           exchange->sync, error);
    }
    return true;
}

/* Sets *STAMP to what the copy stood on. */
static bool take_deltas(Exchange *exchange, uint64_t *stamp, GError **error)
{
    Delta delta;

    while (sync_receive(exchange->sync, &delta, error)) {
        if (delta.kind == DELTA_END) {
            *stamp = delta.token;
            return true;
        }
        if (!take_delta(exchange, &delta, error))
            break;
    }
    return false;
}

static bool send_step(Exchange *exchange, const Difference *step, GError **error)
{
    const Node *node = &step->after;
    bool is_kept = node->kind != NODE_NONE && node_equal(&step->before, node);
    Delta delta = {
        .kind = is_kept ? DELTA_KEPT : delta_kinds[node->kind],
        .mode = node->mode,
        .uid = node->uid,
        .gid = node->gid,
        .token = node_token(node),
        .modified_ns = node->modified_ns,
        .size = is_kept ? 0 : node->size,
        .path = step->name,
    };

    return sync_send(exchange->sync, &delta, error) &&
           (delta.size == 0 ||
            view_read(merge_view(exchange->merge), node, sync_write, exchange->sync, error));
}

/* What goes is sent first, each folder after its contents. */
static bool send_steps(Exchange *exchange, const CatchUp *catch_up, GError **error)
{
    const GPtrArray *steps = catch_up->steps;
    bool sent =
        !catch_up->is_whole || sync_send(exchange->sync, &(Delta){.kind = DELTA_WHOLE}, error);

    for (guint i = steps->len; sent && i-- > 0;)
        if (((Difference *)steps->pdata[i])->after.kind == NODE_NONE)
            sent = send_step(exchange, steps->pdata[i], error);
    for (guint i = 0; sent && i < steps->len; i++)
        if (((Difference *)steps->pdata[i])->after.kind != NODE_NONE)
            sent = send_step(exchange, steps->pdata[i], error);
    return sent;
}

static bool bring_in(Exchange *exchange, uint64_t stamp, GError **error)
{
    const CatchUp *catch_up = merge_catch_up(exchange->merge, stamp, error);
    Mount *mount = exchange->mount;
    bool current;

    if (!catch_up || !send_steps(exchange, catch_up, error) ||
        !sync_finish(exchange->sync, catch_up->stamp, &current, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&exchange->mounts->lock);
    g_clear_pointer(&mount->guest, guest_unref);
    mount->guest = guest_ref(exchange->errand->guest);
    mount->state = current ? catch_up->state : UINT64_MAX;
    mount->version = catch_up->version;
    return true;
}

/* Notes in *LASTING, a member of the mount, how a direction has fared. CAUSE is NULL for well. */
static void note_outcome(Exchange *exchange, GError **lasting, const char *what, GError **cause)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&exchange->mounts->lock);

    g_clear_error(lasting);
    if (*cause) {
        fail_within(cause, "%s", what);
        *lasting = g_error_copy(*cause);
    }
}

static bool begin(Exchange *exchange, const Errand *errand, Mount *mount, GError **error)
{
    Sandbox *sandbox = errand->sandbox;
    Mounts *mounts = sandbox->mounts;
    SyncTerms terms = {
        .name = workspace_id(mount->workspace),
        .path = mount->path,
        .user = mounts->user,
        .read_only = mount->read_only,
        .send = errand->cause != NULL,
        .mappings = errand->mappings,
        .remember = errand->remember,
    };

    *exchange = (Exchange){
        .errand = errand,
        .mounts = mounts,
        .mount = mount,
        .author = {sandbox->tenant, *errand->actor, mounts->key, sandbox->id, errand->command},
        .tab.budget = admission_budget(sandbox->owner->admission, sandbox->tenant),
    };
    actor_complete(&exchange->author.actor, mounts->key, NULL, NULL);
    exchange->merge =
        merge_new(mount->workspace, &exchange->author, mount->read_only, notify, exchange);
    return (exchange->sync = sync_open(errand->guest, &terms, &mounts->limit, error));
}

/* *SAVED says that the first half went well. */
static bool exchange_one(const Errand *errand, Mount *mount, bool *saved, GError **error)
{
    g_auto(Exchange) exchange = {0};
    uint64_t stamp = 0;

    *saved = begin(&exchange, errand, mount, error) && take_deltas(&exchange, &stamp, error) &&
             (!errand->cause ||
              merge_commit(exchange.merge, errand->cause, &exchange.mounts->limit, error));
    if (errand->cause)
        note_outcome(&exchange, &mount->unsaved, "the changes are not saved", error);
    if (errand->cause && *error)
        workspace_emit(mount->workspace, &exchange.author, "workspace.unsaved",
                       event_details("detail", (*error)->message, NULL));
    if (errand->is_last || (errand->cause && !*saved))
        return *saved;

    bool done = *saved && bring_in(&exchange, stamp, error);
    note_outcome(&exchange, &mount->stale, "the sandbox's copy is not up to date", error);
    return done;
}

/* A copy whose changes are refused keeps them, and still gets those of others. */
bool mounts_exchange(const Errand *errand, GError **error)
{
    Mounts *mounts = errand->sandbox->mounts;
    Errand fetching = *errand;
    bool all_done = true;

    fetching.cause = NULL;
    for (Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        g_autoptr(GError) cause = NULL, second_cause = NULL;
        bool saved;

        if (exchange_one(errand, mount, &saved, &cause))
            continue;
        if (errand->cause && !saved && !errand->is_last && !error_is(cause, ERROR_GUEST_SILENT))
            exchange_one(&fetching, mount, &saved, &second_cause);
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
