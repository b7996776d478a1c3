/* Background work on the trails: retention, syncing and sealing. */
#include "common/files.h"
#include "common/timestamp.h"
#include "daemon/service/audit/private.h"
#include "daemon/store/trail-rows.h"

/* Advances the trail's start past the segments that are too old or exceed the size limit. Returns
 * the event details for that, or NULL. */
static json_object *trim(Audit *audit, Trail *trail)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&audit->lock);
    const Segment *segments = (Segment *)trail->segments->data;
    int64_t expired = now_ms() - audit->options.keep_ms, bytes = 0;
    guint count = trail->segments->len, old = 0;

    while (old < count && segments[old].written_at < expired)
        old++;

    guint kept = count;
    while (kept > old &&
           (kept == count || bytes + segments[kept - 1].bytes <= audit->options.max_bytes))
        bytes += segments[--kept].bytes;
    if (kept == 0)
        return NULL;

    json_object *details =
        event_details("reason", kept > old ? "audit-max-size" : "audit-keep", NULL);
    message_set_int(details, "first", trail->first);
    trail->first = kept < count ? segments[kept].first : trail->last.seq + 1;
    message_set_int(details, "last", trail->first - 1);
    g_array_remove_range(trail->segments, 0, kept);
    return details;
}

void trail_report_losses(Audit *audit, Trail *trail)
{
    g_mutex_lock(&audit->lock);
    int64_t lost = trail->lost;
    g_mutex_unlock(&audit->lock);

    if (lost)
        trail_report(audit, trail, "audit.lost", event_with(NULL, "events", lost));
}

static void apply_retention(Audit *audit, Trail *trail)
{
    json_object *trimmed = trim(audit, trail);

    if (trimmed)
        trail_report(audit, trail, "audit.trimmed", trimmed);
    trail_report_losses(audit, trail);
}

/* Returns the trail's next seal, or NULL if its seal is up to date. */
static TrailRow *next_seal(Audit *audit, Trail *trail)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&audit->lock);
    if (trail->first == trail->sealed_first && trail->last.seq == trail->sealed_last)
        return NULL;
    return trail_row_copy(
        &(TrailRow){trail->name, trail->first, trail->last.seq, trail->last.hash});
}

/* A missing file must not block sealing. audit_verify() reports it. */
static bool sync_if_there(const char *path)
{
    return files_sync(path, NULL) || access(path, F_OK) < 0;
}

static bool sync_unsealed(Audit *audit, const Trail *trail)
{
    g_autoptr(GArray) segments = trail_copy_segments(audit, trail);
    g_autofree char *parent = g_path_get_dirname(trail->directory);

    for (guint i = segments->len; i-- > 0;) {
        int64_t first = g_array_index(segments, Segment, i).first;
        g_autofree char *path = trail_segment_path(trail, first);

        if (!sync_if_there(path) ||
            (first > trail->sealed_last && !sync_if_there(trail->directory)))
            return false;
        if (first <= trail->sealed_last + 1)
            break;
    }
    return trail->sealed_last > 0 || (sync_if_there(parent) && sync_if_there(audit->directory));
}

static void remove_trimmed(const Trail *trail)
{
    g_autoptr(GArray) segments = trail_list_segments(trail);

    for (guint i = 0; i < segments->len; i++) {
        int64_t first = g_array_index(segments, Segment, i).first;
        g_autofree char *path = trail_segment_path(trail, first);

        if (first < trail->sealed_first)
            unlink(path);
    }
}

static void note_sealed(Trail *trail, const TrailRow *seal)
{
    bool trimmed = seal->first != trail->sealed_first;

    trail->sealed_first = seal->first;
    trail->sealed_last = seal->last;
    if (trimmed)
        remove_trimmed(trail);
}

void audit_seal(Audit *audit)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&audit->sealing);
    g_autoptr(GPtrArray) seals = g_ptr_array_new_with_free_func((GDestroyNotify)trail_row_free);
    g_autoptr(GPtrArray) trails = g_ptr_array_new();
    Trail *trail;

    for (guint i = 0; (trail = audit_trail_at(audit, i)); i++)
        apply_retention(audit, trail);
    for (guint i = 0; (trail = audit_trail_at(audit, i)); i++) {
        g_autoptr(TrailRow) seal = next_seal(audit, trail);

        if (seal && sync_unsealed(audit, trail)) {
            g_ptr_array_add(seals, g_steal_pointer(&seal));
            g_ptr_array_add(trails, trail);
        }
    }
    losses_sync(audit);
    if (seals->len > 0 && store_put_trails(audit->store, seals, NULL))
        for (guint i = 0; i < seals->len; i++)
            note_sealed(trails->pdata[i], seals->pdata[i]);
}

static void *seal_loop(void *audit)
{
    for (;;) {
        g_usleep(G_USEC_PER_SEC);
        audit_seal(audit);
    }
    return NULL;
}

void audit_start_sealing(Audit *audit)
{
    g_thread_unref(g_thread_new("audit", seal_loop, audit));
}
