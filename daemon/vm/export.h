/* A snapshot as one file: a sparse tar archive under zstd. The template's image stays behind. */
#pragma once

#include "daemon/vm/hypervisor.h"

typedef bool (*ByteSink)(const void *data, size_t length, void *context, GError **error);

/* Points DATA at the next bytes and returns their count, 0 at the end, or -1. */
typedef gssize (*ByteSource)(const void **data, void *context, GError **error);

/* LABEL is the caller's own description, which travels with the files. */
bool snapshot_export(Hypervisor *hypervisor, const char *id, json_object *label, ByteSink sink,
                     void *context, GError **error);

/* Makes the snapshot ID and returns its label. It is whole, but this host may be unable to restore
 * it. QEMU trusts a device state, so the source must be one that the operator trusts. */
json_object *snapshot_import(Hypervisor *hypervisor, const char *id, ByteSource source,
                             void *context, Shape *shape, GError **error);
