/*
 * Makes bundles of sources, with esbuild in a jail. Any thread may call.
 *
 * Few builds run at a time, and one tenant gets at most half of them, so a call may wait. It fails
 * with ERROR_CANCELLED once the socket CANCEL_FD, which may be -1, is hung up. A mistake in the
 * code is ERROR_NOT_RUNNABLE, whose message has the user's file and line, and may be several lines
 * long.
 */
#pragma once

#include "daemon/privsep/privileged.h"
#include "daemon/service/bundle/bundle.h"
#include "daemon/service/bundle/sources.h"
#include "daemon/service/session.h"

typedef struct Bundler Bundler;

void bundle_service_add(Sandboxes *sandboxes, Privileged *privileged);
Bundler *bundler_of(const Sandboxes *sandboxes);

/* TENANT is NULL for the operator. Check first that it may use isolates. One file of JavaScript or
 * Wasm is taken as it is, and so a mistake in it shows only when an isolate loads it. */
Bundle *bundler_build(Bundler *bundler, const char *tenant, const Sources *sources, int cancel_fd,
                      GError **error);

/* The same for the files of a tar archive. ENTRY is as for sources_set_entry(). */
Bundle *bundler_build_archive(Bundler *bundler, const char *tenant, int archive, const char *entry,
                              int cancel_fd, GError **error);

/* Turns a cell of TypeScript into JavaScript, and changes nothing else: its imports and its unused
 * declarations stay. The caller frees the result, and its source map in *MAP. */
char *bundler_strip_types(const Session *session, const char *code, char **map, GError **error);
