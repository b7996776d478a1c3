/*
 * Recovers the trails at startup. Records after a seal are accepted for as long as they continue
 * its chain. Anything after those is left over from a crash, and is moved to a separate file.
 * Sealed records are never repaired: the chain continues from the seal, so a gap stays visible
 * permanently.
 */
#include "common/files.h"
#include "daemon/service/audit/private.h"
#include "daemon/store/trail-rows.h"

#include <stdio.h>
#include <sys/stat.h>

GArray *trail_list_segments(const Trail *trail)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_auto(GStrv) names = files_list(trail->directory);

    for (char **name = names; *name; name++) {
        int64_t first = g_ascii_strtoll(*name, NULL, 10);
        g_autofree char *path = trail_segment_path(trail, first);
        struct stat status;

        if (g_str_equal(strrchr(path, '/') + 1, *name) && stat(path, &status) == 0)
            g_array_append_vals(segments,
                                &(Segment){first, status.st_size, (status.st_mtime + 1) * 1000}, 1);
    }
    return segments;
}

/* Advances the trail's end over the records in TEXT. Returns the offset in TEXT that it reached, or
 * 0. */
static size_t follow_chain(Trail *trail, const char *text, size_t length)
{
    size_t reached = 0;
    ChainLink own, previous;

    for (const char *line = text, *end; (end = memchr(line, '\n', text + length - line));
         line = end + 1) {
        if (record_check(line, end - line, &own, &previous) &&
            (chain_link_equal(&own, &trail->last) || chain_link_equal(&previous, &trail->last))) {
            trail->last = own;
            reached = end + 1 - text;
        }
    }
    return reached;
}

/* Returns how many bytes it moved to a separate file. */
static int64_t recover_segment(Trail *trail, const Segment *segment)
{
    g_autofree char *path = trail_segment_path(trail, segment->first);
    g_autofree char *aside = g_strdup_printf("%s.%ld.torn", path, time(NULL));
    g_autofree char *text = NULL;
    size_t length;

    if (!g_file_get_contents(path, &text, &length, NULL))
        return 0;

    size_t reached = follow_chain(trail, text, length);
    if (segment->first > trail->last.seq)
        return (length ? rename(path, aside) : unlink(path)) == 0 ? length : 0;
    if (reached == 0 || reached == length)
        return 0;
    files_write(aside, text + reached, length - reached, NULL);
    return truncate(path, reached) == 0 ? length - reached : 0;
}

static int64_t recover_trail(Trail *trail)
{
    g_autoptr(GArray) found = trail_list_segments(trail);
    int64_t aside = 0;

    for (guint i = 0; i < found->len; i++)
        if (i + 1 == found->len || g_array_index(found, Segment, i + 1).first > trail->sealed_last)
            aside += recover_segment(trail, &g_array_index(found, Segment, i));

    g_array_unref(trail->segments);
    trail->segments = trail_list_segments(trail);
    while (trail->segments->len && g_array_index(trail->segments, Segment, 0).first < trail->first)
        g_array_remove_index(trail->segments, 0);
    return aside;
}

static void find_unsealed(Audit *audit)
{
    g_auto(GStrv) tenants = files_list(audit->directory);

    for (char **tenant = tenants; *tenant; tenant++) {
        g_autofree char *directory = files_path(audit->directory, "%s", *tenant);
        g_auto(GStrv) kinds = files_list(directory);

        for (char **kind = kinds; *kind; kind++) {
            g_autofree char *name = files_path(*tenant, "%s", *kind);

            trail_named(audit, name);
        }
    }
}

bool audit_recover(Audit *audit, GError **error)
{
    g_autoptr(GPtrArray) seals = store_trails(audit->store, error);

    if (!seals)
        return false;
    for (guint i = 0; i < seals->len; i++) {
        const TrailRow *seal = seals->pdata[i];
        Trail *trail = trail_named(audit, seal->name);

        trail->first = trail->sealed_first = seal->first;
        trail->last.seq = trail->sealed_last = seal->last;
        g_strlcpy(trail->last.hash, seal->hash, sizeof trail->last.hash);
    }
    find_unsealed(audit);

    guint count = audit->trails->len;
    g_autofree int64_t *aside = g_new(int64_t, count);
    for (guint i = 0; i < count; i++)
        aside[i] = recover_trail(audit->trails->pdata[i]);
    for (guint i = 0; i < count; i++)
        if (aside[i])
            trail_report(audit, audit->trails->pdata[i], "audit.recovered",
                         event_with(NULL, "bytes_set_aside", aside[i]));
    for (guint i = 0; i < count; i++)
        trail_report_losses(audit, audit->trails->pdata[i]);
    return true;
}
