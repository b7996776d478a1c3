/*
 * The life of one sandbox:
 *
 *   running <--> paused
 *       \        /
 *         ended
 *
 * Any thread may call. Operations on one sandbox run one at a time, and each is stored before it is
 * reported. sandbox-api.h has the functions that services need too.
 */
#pragma once

#include "daemon/service/sandbox-api.h"

/* Its creator's token, which never changes and stays the sandbox's. */
const char *sandbox_token(const Sandbox *sandbox);

/* As sandbox_inspect(), for lists: the stored bytes may be those of an earlier inspection. */
SandboxInfo sandbox_inspect_cached(Sandbox *sandbox);

/* Its lifetime now ends TIMEOUT_MS from now or, while it is paused, from its resume. */
bool sandbox_set_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error);

/* The same for a running sandbox whose lifetime would end sooner. Any other stays as it is. */
bool sandbox_extend(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error);

/* Both succeed if the sandbox is in that state already. A TIMEOUT_MS of 0 grants the lifetime that
 * was last set. COLD, in either, gives up the memory: the resume boots from the disk. */
bool sandbox_pause(Sandbox *sandbox, const Actor *actor, bool cold, GError **error);
bool sandbox_resume(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                    GError **error);

/* If it was paused with work that could not be saved, it runs just long enough to try again. */
bool sandbox_save_if_paused(Sandbox *sandbox, const Actor *actor, GError **error);

/* Makes COUNT running copies, or none. They are like the sandbox, but for SPEC's actor and lifetime
 * and what services read there. Returns an array that holds a reference to each. */
GPtrArray *sandbox_fork(Sandbox *sandbox, const SandboxSpec *spec, int64_t count, GError **error);

/* Replaces its memory and disk by the snapshot's, and leaves it running. FORCE is as for a removal.
 */
bool sandbox_rollback(Sandbox *sandbox, const Actor *actor, const char *snapshot, bool force,
                      GError **error);
