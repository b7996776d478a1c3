/*
 * Counts the events that each trail has lost and not yet reported. Events are lost when the disk is
 * full, so the counts are kept in a preallocated file, where they survive a restart.
 *
 * The file is an array of slots, each holding "COUNT TRAIL" padded with zeros. If every slot is
 * taken, the last one counts further losses against the operator's actions trail.
 */
#include "common/files.h"
#include "daemon/service/audit/private.h"

#include <fcntl.h>
#include <stdatomic.h>

enum {
    SLOT_BYTES = 128,
    SLOT_COUNT = 2048,
    LAST_SLOT = SLOT_COUNT - 1,
};

struct Losses {
    int fd;
    bool is_allocated;   /* guarded by Audit.sealing */
    atomic_bool changed; /* since the last sync */
    Trail *slots[SLOT_COUNT];
};

/* The trail's slot, or else a free one, or -1. */
static int find_slot(const Losses *losses, const Trail *trail)
{
    int free_slot = -1;

    for (int slot = LAST_SLOT; slot >= 0; slot--) {
        if (losses->slots[slot] == trail)
            return slot;
        if (!losses->slots[slot] && slot != LAST_SLOT)
            free_slot = slot;
    }
    return free_slot;
}

void losses_add(Audit *audit, Trail *trail, int64_t count)
{
    Losses *losses = audit->losses;
    int slot = find_slot(losses, trail);
    char text[SLOT_BYTES] = {0};

    if (slot < 0) {
        trail = trail_named(audit, OPERATORS_DIRECTORY ACTIONS);
        slot = trail->lost ? find_slot(losses, trail) : LAST_SLOT;
    }
    trail->lost += count;
    losses->slots[slot] = trail->lost ? trail : NULL;
    if (trail->lost)
        g_snprintf(text, sizeof text, "%ld %s", trail->lost, trail->name);
    files_write_at(losses->fd, text, sizeof text, (off_t)slot * SLOT_BYTES, NULL);
    losses->changed = true;
}

/* If the disk was full at the first start, the file could not be allocated, so this retries. */
void losses_sync(Audit *audit)
{
    Losses *losses = audit->losses;

    if (!losses->is_allocated)
        losses->is_allocated = posix_fallocate(losses->fd, 0, (off_t)SLOT_COUNT * SLOT_BYTES) == 0;
    if (atomic_exchange(&losses->changed, false))
        fdatasync(losses->fd);
}

static void read_slot(Audit *audit, int slot)
{
    char text[SLOT_BYTES + 1] = {0}, *name;

    if (pread(audit->losses->fd, text, SLOT_BYTES, (off_t)slot * SLOT_BYTES) != SLOT_BYTES)
        return;

    int64_t count = g_ascii_strtoll(text, &name, 10);
    if (count > 0 && *name == ' ') {
        Trail *trail = trail_named(audit, name + 1);

        trail->lost = count;
        audit->losses->slots[slot] = trail;
    }
}

bool losses_open(Audit *audit, GError **error)
{
    g_autofree char *path = files_path(audit->directory, FILE_LOSSES);

    audit->losses = g_new0(Losses, 1);
    audit->losses->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (audit->losses->fd < 0)
        return fail_errno(error, "cannot open %s", path);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        read_slot(audit, slot);
    losses_sync(audit);
    return true;
}
