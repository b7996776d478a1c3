/*
 * Builds: plans and container images, made into templates. Each runs in a thread of its own, and
 * does its work on files in a sandbox of its tenant's. Any thread may call.
 *
 * Builds are kept in memory, until an hour after their end. A SCOPE is a tenant, or NULL for the
 * operator.
 */
#pragma once

#include "common/bytes.h"
#include "daemon/build/dockerfile/plan.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/service/event/events.h"

#define BUILDER_TEMPLATE "builder"

typedef struct Builds Builds;
typedef struct Build Build;

typedef struct {
    Sandboxes *sandboxes;
    Templates *templates;
    Hypervisor *hypervisor;
    Egress *egress;
    Events *events;
    const char *state_dir;
    const char *program; /* hutch-builder, which does the work in the guest */
    int64_t max_bytes;   /* of an archive, of what it unpacks to, and of an image */
    int64_t cache_bytes; /* for each tenant */
    int64_t memory_bytes, timeout_ms;
} BuildsOptions;

/* Removes the sandboxes and files of the builds that the last hutchd left unfinished. */
Builds *builds_open(const BuildsOptions *options, GError **error);

/* Cancels all builds, and waits for them. */
void builds_close(Builds *builds);

/* Keeps a context or an image, a tar archive that may be compressed, in the tenant's cache. Returns
 * its SHA-256 in hex. ALIAS, unless it is NULL, is a name for it that nobody has verified, and
 * that counts only in Instruction.context. */
char *builds_add_archive(Builds *builds, const char *scope, const char *alias, ByteSource source,
                         void *context, GError **error);
bool builds_have_archive(Builds *builds, const char *scope, const char *digest);

/* The digest that ALIAS stands for, or else ALIAS. The caller frees it. */
char *builds_resolve_alias(Builds *builds, const char *scope, const char *alias);

int64_t builds_cached_bytes(Builds *builds, const char *scope);
void builds_clear_cache(Builds *builds, const char *scope);

/* Cancels and drops its builds and clears its cache, so that a namesake inherits nothing. */
void builds_forget_tenant(Builds *builds, const char *tenant);

/* Borrows all that it points to, but the plan. `template` is needed, and one of `plan`, `image`
 * and `image_archive`. */
typedef struct {
    const char *id; /* from id_new(), or NULL */
    const char *tenant;
    Actor actor;
    const char *template;     /* NAME or NAME:TAG */
    const char *const *tags;  /* further ones */
    json_object *description; /* members to lay over the template.json that results */

    Plan *plan;
    const char *target;
    json_object *arguments; /* an object of strings */
    const char *context;    /* an archive, for the steps whose Instruction.context names no other */
    json_object *allow;     /* an array of the hosts that RUN may reach */

    const char *image;         /* to import: a registry's */
    const char *image_archive; /* to import: an OCI layout or the output of `docker save` */

    bool no_cache; /* every step is done afresh */
    bool pull;     /* registries are asked even for an image that is cached */
    /* Images come from build_supply_image(), and the daemon asks no registry. */
    bool client_pulls;
    const char *username, *password; /* for the registry of `image` or of the first FROM */
} BuildSpec;

/* Takes the plan, even if it fails. Returns a reference. */
Build *builds_start(Builds *builds, const BuildSpec *spec, GError **error);
Build *builds_find(Builds *builds, const char *scope, const char *id, GError **error);

/* An array that holds a reference to each Build, oldest first. */
GPtrArray *builds_list(Builds *builds, const char *scope);

Build *build_ref(Build *build);
void build_unref(Build *build);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_unref)

typedef enum {
    BUILD_RUNNING,
    BUILD_SUCCEEDED,
    BUILD_FAILED, /* or was cancelled, as its error says */
} BuildState;

/* A build at one moment. What it points to lasts as long as the Build. */
typedef struct {
    const char *id, *tenant, *template;
    BuildState state;
    int64_t started_at, ended_at;
    const char *version; /* of the template, once it has succeeded */
    const GError *error; /* once it has failed */
    unsigned line;       /* the Instruction.line of the step under way or at fault, or 0 */
} BuildStatus;

BuildStatus build_status(Build *build);

/* Returns once it has ended, and its sandbox and files are gone. */
void build_cancel(Build *build);

/* Answers the log's "pull" entry for REFERENCE with an archive's name. */
bool build_supply_image(Build *build, const char *reference, const char *archive, GError **error);

/*
 * A new array of at most LIMIT entries of the log, from the one numbered OFFSET. Waits until
 * DEADLINE for the first, unless the build has ended. Each has `type`, `time_ms` and `text`, which
 * is one line for a person: docs/images.md has the rest.
 */
json_object *build_read_log(Build *build, int64_t offset, int64_t limit, Deadline deadline);
