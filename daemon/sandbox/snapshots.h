/* The snapshots that users make and keep. Any thread may call. */
#pragma once

#include "daemon/runtime/runtime.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/store/snapshot-rows.h"

/* Captures a running or paused sandbox, which goes on as it was. NAME may be NULL. */
SnapshotRow *snapshots_take(Sandbox *sandbox, const Actor *actor, const char *name, GError **error);

/* REFERENCE is an id, a name or a unique prefix of an id. */
SnapshotRow *snapshots_find(Sandboxes *sandboxes, const char *scope, const char *reference,
                            GError **error);

/* After a failure to start from the snapshot ID: if that has been removed meanwhile, *ERROR becomes
 * what a later request would get. Returns false. */
bool snapshots_explain_failure(Sandboxes *sandboxes, const char *id, GError **error);

/* An array that owns its SnapshotRows, oldest first. */
GPtrArray *snapshots_list(Sandboxes *sandboxes, const char *scope, GError **error);

SnapshotSize snapshots_size(Sandboxes *sandboxes, const SnapshotRow *snapshot);

/* Whether this host could restore its memory. */
bool snapshots_check(Sandboxes *sandboxes, const SnapshotRow *snapshot, GError **error);

/* What was made from it keeps the files that it needs. */
bool snapshots_remove(Sandboxes *sandboxes, const Actor *actor, const SnapshotRow *snapshot,
                      GError **error);

bool snapshots_export(Sandboxes *sandboxes, const Actor *actor, const SnapshotRow *snapshot,
                      ByteSink sink, void *context, GError **error);

/* For operators only, since a runtime trusts the saved state of devices. NAME may be NULL. */
SnapshotRow *snapshots_import(Sandboxes *sandboxes, const Actor *actor, const char *name,
                              ByteSource source, void *context, GError **error);
