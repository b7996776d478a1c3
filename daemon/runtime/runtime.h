/*
 * A runtime runs sandboxes. This table is all that sandbox/ knows of it.
 *
 * An Instance is the process that runs one sandbox, such as a QEMU, and it outlives hutchd. A
 * snapshot is a saved instance: the runtime keeps its files, and the caller knows it by its id.
 *
 * An instance has a guest, or else an engine. A runtime of the second kind saves nothing, and
 * leaves out what only a guest needs: `restore`, `boot`, `run`, `stop`, `connect`, `save`,
 * `set_deadline`, `log_tail`, `can_leave_stall`, and all under snapshots and templates.
 *
 * One thread at a time may control an instance. Any thread may ask about it, kill it, or call the
 * functions that take no instance.
 */
#pragma once

#include "common/bytes.h"
#include "daemon/engine/engine.h"
#include "daemon/guest/guest.h"
#include "daemon/runtime/sizes.h"
#include "daemon/service/spec.h"
#include "daemon/store/sandbox-rows.h"
#include "daemon/store/tenant-rows.h"

#include <sys/types.h>

typedef struct Runtime Runtime;

/* A runtime's own struct starts with this, and is made by g_atomic_rc_box_new0(). */
typedef struct {
    Runtime *runtime;
    const char *id;
    pid_t pid;
    uid_t uid;
    Guest *guest;   /* NULL while there is no link */
    Engine *engine; /* in place of a guest; it never changes */
    bool was_warm;  /* it came from the pool */

    /* The disks that its guest must mount as it starts, for guest_mount_datasets(), or NULL. */
    json_object *unmounted;
} Instance;

/* What a new instance is to be, and for whom. */
typedef struct {
    Template *template;
    Resources resources;
    const char *tenant;
    const char *datasets; /* as in a sandbox's row. No instance in the pool has any */
} PoolKey;

typedef enum {
    USAGE_CPU_MS,
    USAGE_MEMORY, /* the bytes that the host cannot reclaim; a snapshot writes at most as many */
    USAGE_DISK,   /* the bytes in the layer that it writes to */
} UsageKind;

/* The limits on work that a runtime starts by itself, which belongs to no sandbox. */
typedef struct {
    bool (*may_fill_pool)(void *context, const char *tenant);

    /* Whether the boot of a tenant's template may go on, having written that many bytes. */
    bool (*check_boot)(void *context, const char *tenant, int64_t disk, int64_t memory,
                       GError **error);

    /* Whether the host has so much free memory that nobody would be paused for it. */
    bool (*has_plenty)(void *context);

    /* Says that the instance without a guest, of the sandbox ID, has exited. It does not block. */
    void (*exited)(void *context, const char *id);
    void *context;
} RuntimeLimits;

/* Why an instance has exited. */
typedef struct {
    enum {
        EXITED_BY_CRASH,
        EXITED_BY_SHUTDOWN,
        EXITED_FOR_CPU_TIME,
        EXITED_FOR_TIMEOUT,
    } cause;
    char *detail; /* part of a sentence; the caller frees it */
} InstanceExit;

enum {
    ANY_NUMBER_OF_RESTORES = 0
};

struct Runtime {
    const char *name; /* as in templates and rows; NULL for the first runtime */

    /* If its instances have no guest: what they lack, and what to use for that. */
    const char *limitations;

    const char *boot_id;       /* the host's: no instance outlives it */
    const char *memory_cgroup; /* instances start in or beneath it */

    /* Removes the instances and snapshots whose ids are not in KEEP, and starts the pool. */
    void (*open)(Runtime *runtime, GHashTable *keep, RuntimeLimits limits);

    /* Empties the pool. Other instances go on running. */
    void (*close)(Runtime *runtime);

    /* Making instances. */

    /* Optional: refuses what its instances cannot be, and puts its defaults into the new ROW. */
    bool (*plan)(Runtime *runtime, const SandboxSpec *spec, SandboxRow *row, GError **error);

    /* Without guests, these decide whether one more may start beside the COUNT that the tenant or
     * the host has. The host's limits for guests do not apply. They must take no lock. */
    bool (*check_grant)(const char *tenant, const Quotas *quotas, int64_t count, GError **error);
    bool (*check_capacity)(Runtime *runtime, int64_t count, GError **error);

    /* Returns one that runs and has a link. *ID, which the caller frees, is its guest's identity.
     */
    Instance *(*create)(Runtime *runtime, const PoolKey *key, char **id, GError **error);

    /* These two return one that is stopped, and the snapshot is untouched until it runs. `boot`
     * uses only the snapshot's disk, and the image of TEMPLATE, if any, should its own be gone.
     * DATASETS are as in a sandbox's row, and begin with the snapshot's own. */
    Instance *(*restore)(Runtime *runtime, const char *snapshot, const char *datasets,
                         GError **error);
    Instance *(*boot)(Runtime *runtime, const char *snapshot, const char *datasets,
                      const Template *template, GError **error);

    /* The one that an earlier hutchd started, or NULL if it has exited. */
    Instance *(*adopt)(Runtime *runtime, const char *id);

    /* Controlling an instance. */

    bool (*run)(Instance *instance, GError **error);
    bool (*stop)(Instance *instance, GError **error);

    /* A socket that carries the link, or -1. While the guest is starting, try again. */
    int (*connect)(Instance *instance, GError **error);

    /* After a failure, or if it KEEPS_RUNNING, the instance goes on. Otherwise it stays stopped and
     * shares its disk with the snapshot, so one of the two must be removed. */
    bool (*save)(Instance *instance, const char *snapshot, bool keeps_running, GError **error);

    /* While no hutchd runs, it stops at EXPIRES_AT_MS, or when its CPU time reaches CPU_LIMIT_MS,
     * unless that is 0. This waits for no disk. */
    void (*set_deadline)(Instance *instance, int64_t expires_at_ms, int64_t cpu_limit_ms);

    /* In its place without a guest. The runtime itself enforces the row's memory and its CPU time,
     * which is for each request. */
    void (*set_limits)(Instance *instance, const SandboxRow *row);

    void (*kill)(Instance *instance);

    /* Kills it, and removes its files in the background. */
    void (*remove)(Instance *instance);

    /* Called when its last reference goes. */
    void (*clear)(Instance *instance);

    /* Asking about an instance. */

    int64_t (*usage)(Instance *instance, UsageKind kind);

    /* COUNTED is a set of inode numbers: files in it are left out, and the others are added. */
    Footprint (*footprint)(Instance *instance, GHashTable *counted);

    bool (*await_exit)(Instance *instance, Deadline deadline);

    InstanceExit (*describe_exit)(Instance *instance);

    /* The end of its log, on one line. The caller frees it. */
    char *(*log_tail)(Instance *instance);

    /* Whether it stopped because the host's disk was full, and could now run again. */
    bool (*can_leave_stall)(Instance *instance);

    /* Snapshots. */

    /* Fails if the disk is too full for any snapshot. */
    bool (*check_room)(Runtime *runtime, GError **error);

    /* An id for a snapshot that serves only to start forks, and so need not be durable. */
    char *(*new_transient_id)(void);

    bool (*copy_snapshot)(Runtime *runtime, const char *from, const char *to, GError **error);

    /* Whether this host could restore it. Fails with ERROR_DAMAGED or ERROR_INCOMPATIBLE. */
    bool (*check_snapshot)(Runtime *runtime, const char *snapshot, GError **error);

    /* Whether the instance that took over its disk, and has exited, wrote nothing to that. */
    bool (*is_untouched)(Runtime *runtime, const char *snapshot);

    /* Spends time and disk now, if that makes so many RESTORES cheaper. */
    void (*optimize)(Runtime *runtime, const char *snapshot, int64_t restores);

    /* The same in the background, for one restore or any number. */
    void (*optimize_later)(Runtime *runtime, const char *snapshot, int64_t restores);

    /* The most that all optimizing so far has added to the disk. */
    int64_t (*optimized_bytes)(Runtime *runtime);

    /* COUNTED is as above, or NULL. */
    SnapshotSize (*snapshot_size)(Runtime *runtime, const char *snapshot, GHashTable *counted);

    /* The files that nothing else shares. */
    Footprint (*snapshot_footprint)(Runtime *runtime, const char *snapshot);

    /* After this, it can only be booted. */
    void (*drop_memory)(Runtime *runtime, const char *snapshot);

    void (*remove_snapshot)(Runtime *runtime, const char *snapshot, bool in_background);

    /* A snapshot as one file. LABEL is the caller's description of it, which an import returns. */
    bool (*export)(Runtime *runtime, const char *snapshot, json_object *label, ByteSink sink,
                   void *context, GError **error);
    json_object *(*import)(Runtime *runtime, const char *snapshot, ByteSource source, void *context,
                           Resources *resources, GError **error);

    /* Templates. */

    /* Does now what the first `create` of KEY would otherwise wait for. */
    bool (*prepare_template)(Runtime *runtime, const PoolKey *key, const Progress *progress,
                             GError **error);

    /* The same for a first `create` with DATASETS, from each of the host's usual templates. */
    void (*prepare_datasets)(Runtime *runtime, const char *datasets);

    /* Removes the versions that nothing needs. First it gives up DISCARDED, unless that is NULL,
     * and drops the caller's reference to it. */
    void (*collect_templates)(Runtime *runtime, Template *discarded);

    /* The bytes that it keeps for the tenant's own templates, beside their images. */
    int64_t (*template_bytes)(Runtime *runtime, const char *tenant);

    /* Adds to COUNTED the files that it keeps for all templates. */
    void (*count_template_files)(Runtime *runtime, GHashTable *counted);
};
