/*
 * Seeds: the snapshots that new sandboxes grow from. A template is booted, started, warmed and
 * saved once for each shape. One that is missing or unusable is made again. Any thread may call.
 *
 * The seed of a template's own shape lasts as long as the template. Those of other shapes are a
 * cache that tenants have fair shares of.
 */
#pragma once

#include "daemon/sandbox/instance.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/sandbox/startup.h"
#include "daemon/service/meter/meter.h"
#include "daemon/service/template/templates.h"

typedef struct Seeds Seeds;

/* Removes the seeds that none of TEMPLATES would use. OWNER holds tenants' boots to their limits.
 */
Seeds *seeds_open(Sandboxes *owner, Hypervisor *hypervisor, Templates *templates, Meter *meter,
                  int64_t patience_ms, GError **error);

/* What a guest is to be, and for whom. */
typedef struct {
    Template *template;
    Resources resources;
    const char *tenant;
} Order;

/* Makes the seed, unless it is there. */
bool seeds_provide(Seeds *seeds, const Order *order, const Progress *progress, GError **error);

/* Starts a guest with the identity ID. */
bool seeds_grow(Seeds *seeds, const Order *order, const Progress *progress, const char *id,
                Instance *instance, GError **error);

/* For a template that nobody uses any more. */
void seeds_remove(Seeds *seeds, const Template *template);

/* What the seeds of the tenant's own templates take on disk. */
int64_t seeds_stored_bytes(Seeds *seeds, const char *tenant);

/* Adds the files of every seed to the set that snapshot_size() takes. */
void seeds_note_files(Seeds *seeds, GHashTable *counted);

/* Whether SNAPSHOT is a seed. */
bool seeds_include(const char *snapshot);
