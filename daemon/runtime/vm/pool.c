#include "daemon/runtime/vm/pool.h"

#include "common/timestamp.h"
#include "daemon/runtime/demand.h"
#include "daemon/runtime/vm/shares.h"
#include "daemon/runtime/vm/warm-vm.h"
#include "daemon/service/command/startup.h"

#include <fcntl.h>
#include <glib-unix.h>

enum {
    /* A bucket with no target is filled from the second claim within this time. */
    REMEMBER_MS = 10 * 60 * 1000,
    /* The room for tenants' guests, in buckets of the usual size. */
    BUCKETS_IN_ALL = 12,
    BUCKETS_PER_TENANT = 4,
    /* How far demand may enlarge a bucket, in the same unit. */
    LARGEST_BUCKET = 4,
    RETRY_MS = 10 * 1000,
    MAX_RETRY_DOUBLINGS = 6,
    TICK_MS = 1000,
    /* So that the refill takes no core from the request that took a VM. */
    REFILL_DELAY_MS = 50,
};

typedef struct {
    Share share; /* the host's has no tenant */
    Template *template;
    Resources resources;
    GQueue ready;
    Demand demand;
    unsigned target, claims, failures;
    unsigned deaths; /* of warm VMs, since the last claim */
    Deadline forget_at, fill_at, suspended_until;
    bool has_started_one; /* its last guest started, so its template snapshot is there */

    /* It may not be freed while any of these threads use it without the lock. */
    unsigned workers, starters; /* the pool's, and those of them that are starting a guest */
    unsigned callers, waiters;  /* claims, and those of them that wait for a starter */
} PoolBucket;

/* Maintains a VM, which is out of its bucket meanwhile. Without one, it starts a new VM. */
typedef struct {
    PoolBucket *bucket;
    WarmVm *warm;
} Job;

struct Pool {
    TemplateSnapshots *snapshots;
    const RuntimeLimits *limits;
    unsigned size, cores;
    GThread *thread;
    GThreadPool *workers;
    int cancel_pipe[2]; /* a pipe whose closing cancels the workers */

    GMutex lock;
    GCond changed, started; /* for the pool's thread, and for waiters */
    GPtrArray *buckets;
    bool closing;
};

static void trim(PoolBucket *bucket, unsigned size)
{
    while (bucket->ready.length > size)
        warm_vm_free(g_queue_pop_tail(&bucket->ready));
}

static void bucket_free(void *argument)
{
    PoolBucket *bucket = argument;

    trim(bucket, 0);
    template_unref(bucket->template);
    g_free(bucket->share.tenant);
    g_free(bucket);
}

/* A key without a tenant is the host's. */
static PoolBucket *find_bucket(const Pool *pool, const PoolKey *key)
{
    for (guint i = 0; i < pool->buckets->len; i++) {
        PoolBucket *bucket = pool->buckets->pdata[i];

        if (bucket->template == key->template &&
            memcmp(&bucket->resources, &key->resources, sizeof key->resources) == 0 &&
            g_strcmp0(bucket->share.tenant, key->tenant) == 0)
            return bucket;
    }
    return NULL;
}

static PoolBucket *bucket_for(Pool *pool, const PoolKey *key)
{
    PoolBucket *bucket = find_bucket(pool, key);

    if (!bucket) {
        bucket = g_new0(PoolBucket, 1);
        bucket->share.tenant = g_strdup(key->tenant);
        bucket->share.used_at = key->template->created_at;
        bucket->template = template_ref(key->template);
        bucket->resources = key->resources;
        g_ptr_array_add(pool->buckets, bucket);
    }
    return bucket;
}

static unsigned least_size(const Pool *pool, const PoolBucket *bucket)
{
    if (bucket->target > 0)
        return bucket->target;
    return bucket->share.tenant && bucket->claims >= 2 && bucket->template->pool_size != 0
               ? pool->size
               : 0;
}

static unsigned wanted(const Pool *pool, const PoolBucket *bucket)
{
    unsigned least = least_size(pool, bucket);
    unsigned level = demand_level(&bucket->demand, deadline_after(0));

    return least ? MAX(least, MIN(level, LARGEST_BUCKET * pool->size)) : 0;
}

/* Drops the buckets that nobody wants any more, and gives the others their sizes. */
static void resize_buckets(Pool *pool)
{
    g_autoptr(GPtrArray) shared = g_ptr_array_new();

    for (guint i = pool->buckets->len; i-- > 0;) {
        PoolBucket *bucket = pool->buckets->pdata[i];

        if (deadline_remaining(bucket->forget_at) == 0)
            bucket->claims = 0;
        bucket->share.granted = bucket->share.wanted = wanted(pool, bucket);
        if (!bucket->target && !bucket->claims && !bucket->workers && !bucket->callers)
            g_ptr_array_remove_index(pool->buckets, i);
        else if (bucket->share.tenant)
            g_ptr_array_add(shared, bucket);
    }
    shares_divide(shared, BUCKETS_IN_ALL * pool->size, BUCKETS_PER_TENANT * pool->size);
    for (guint i = 0; i < pool->buckets->len; i++) {
        PoolBucket *bucket = pool->buckets->pdata[i];

        trim(bucket, bucket->share.granted + bucket->waiters);
    }
    g_cond_signal(&pool->changed);
}

/* This and the next need the lock, and release it meanwhile. */
static WarmVm *start_vm(Pool *pool, PoolBucket *bucket, const Progress *progress)
{
    PoolKey key = {bucket->template, bucket->resources, .tenant = bucket->share.tenant ?: ""};
    g_autoptr(GError) error = NULL;

    g_mutex_unlock(&pool->lock);
    WarmVm *warm = pool->limits->may_fill_pool(pool->limits->context, key.tenant)
                       ? warm_vm_start(pool->snapshots, &key, progress, &error)
                       : NULL;
    if (error && !error_is(error, ERROR_CANCELLED))
        g_warning("cannot fill the pool: %s", error->message);
    g_mutex_lock(&pool->lock);

    if (!warm)
        bucket->fill_at = deadline_after(RETRY_MS << bucket->failures);
    bucket->failures = error ? MIN(bucket->failures + 1, MAX_RETRY_DOUBLINGS) : 0;
    bucket->has_started_one = warm != NULL;
    bucket->starters--;
    g_cond_broadcast(&pool->started);
    return warm;
}

static WarmVm *add_vm(Pool *pool, PoolBucket *bucket)
{
    Progress progress = {.cancel_fd = pool->cancel_pipe[0], .deadline = DEADLINE_NEVER};
    WarmVm *warm = start_vm(pool, bucket, &progress);

    if (warm && !bucket->callers) {
        g_mutex_unlock(&pool->lock);
        startup_run_first_command(warm->instance->guest, bucket->template, &progress);
        g_mutex_lock(&pool->lock);
    }
    if (warm && bucket->template->tenant)
        warm_vm_limit_cpu(warm);
    return warm;
}

/* A template whose guests keep dying must not have its code run over and over for nothing. */
static void note_death(PoolBucket *bucket)
{
    if (bucket->deaths > 0)
        bucket->suspended_until = deadline_after(RETRY_MS << bucket->deaths);
    bucket->deaths = MIN(bucket->deaths + 1, MAX_RETRY_DOUBLINGS);
}

static void work(void *argument, void *context)
{
    g_autofree Job *job = argument;
    Pool *pool = context;
    PoolBucket *bucket = job->bucket;
    WarmVm *warm = job->warm;
    bool is_new = !warm;

    if (warm && !warm_vm_maintain(warm))
        g_clear_pointer(&warm, warm_vm_free);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    if (is_new)
        warm = add_vm(pool, bucket);
    else if (!warm)
        note_death(bucket);
    if (warm)
        g_queue_push_tail(&bucket->ready, warm);
    bucket->workers--;
    g_cond_broadcast(&pool->started);
    g_cond_signal(&pool->changed);
}

static void assign(Pool *pool, PoolBucket *bucket, WarmVm *warm)
{
    bucket->workers++;
    bucket->starters += !warm;
    g_thread_pool_push(pool->workers, g_memdup2(&(Job){bucket, warm}, sizeof(Job)), NULL);
}

static void assign_maintenance(Pool *pool, PoolBucket *bucket)
{
    for (GList *link = bucket->ready.head, *next; link; link = next) {
        next = link->next;
        if (warm_vm_needs_maintenance(link->data)) {
            assign(pool, bucket, link->data);
            g_queue_delete_link(&bucket->ready, link);
        }
    }
}

/* Workers are counted by tenant, so a template that is slow to start delays no other's. Refills use
 * at most half the cores, or all of them when the bucket is empty. A request that starts its own VM
 * counts against that limit.
 */
static bool has_core_for(const Pool *pool, const PoolBucket *bucket)
{
    unsigned most = bucket->ready.length > 0 ? (pool->cores + 1) / 2 : pool->cores;
    unsigned busy = bucket->callers - bucket->waiters;

    for (guint i = 0; i < pool->buckets->len; i++) {
        const PoolBucket *other = pool->buckets->pdata[i];

        if (g_strcmp0(other->share.tenant, bucket->share.tenant) == 0)
            busy += other->workers;
    }
    return busy < most && (bucket->has_started_one || bucket->workers == 0);
}

/* The emptiest that may be filled now. Moves *LOOK_AT up to when another may be. */
static PoolBucket *next_to_fill(const Pool *pool, Deadline *wake_at)
{
    PoolBucket *emptiest = NULL;

    for (guint i = 0; i < pool->buckets->len; i++) {
        PoolBucket *bucket = pool->buckets->pdata[i];

        if (bucket->ready.length + bucket->workers >= bucket->share.granted ||
            deadline_remaining(bucket->suspended_until) > 0)
            continue;
        if (deadline_remaining(bucket->fill_at) > 0)
            *wake_at = MIN(*wake_at, bucket->fill_at);
        else if (has_core_for(pool, bucket) &&
                 (!emptiest || bucket->ready.length < emptiest->ready.length))
            emptiest = bucket;
    }
    return emptiest;
}

static void *run_refills(void *argument)
{
    Pool *pool = argument;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    while (!pool->closing) {
        Deadline wake_at = deadline_after(TICK_MS);

        resize_buckets(pool);
        for (guint i = 0; i < pool->buckets->len; i++)
            assign_maintenance(pool, pool->buckets->pdata[i]);
        for (PoolBucket *bucket; (bucket = next_to_fill(pool, &wake_at));)
            assign(pool, bucket, NULL);
        g_cond_wait_until(&pool->changed, &pool->lock, wake_at * 1000);
    }
    return NULL;
}

Pool *pool_new(TemplateSnapshots *snapshots, const RuntimeLimits *limits, GError **error)
{
    g_autofree Pool *pool = g_new0(Pool, 1);

    if (!g_unix_open_pipe(pool->cancel_pipe, FD_CLOEXEC, error))
        return NULL;
    pool->snapshots = snapshots;
    pool->limits = limits;
    pool->buckets = g_ptr_array_new_with_free_func(bucket_free);
    pool->cores = g_get_num_processors();
    pool->workers = g_thread_pool_new(work, pool, -1, FALSE, NULL);
    pool->thread = g_thread_new("pool", run_refills, pool);
    return g_steal_pointer(&pool);
}

void pool_set_targets(Pool *pool, unsigned size, const GArray *targets)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    pool->size = size;

    for (guint i = 0; i < pool->buckets->len; i++)
        ((PoolBucket *)pool->buckets->pdata[i])->target = 0;
    for (guint i = 0; i < targets->len; i++) {
        const PoolTarget *target = &g_array_index(targets, PoolTarget, i);
        PoolKey key = {target->template, target->template->resources, .tenant = target->tenant};

        bucket_for(pool, &key)->target = target->size;
    }
    resize_buckets(pool);
}

void pool_retire(Pool *pool, const Template *template)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    for (guint i = 0; i < pool->buckets->len; i++) {
        PoolBucket *bucket = pool->buckets->pdata[i];

        if (bucket->template == template)
            bucket->target = bucket->claims = 0;
    }
    resize_buckets(pool);
}

static PoolBucket *begin_claim(Pool *pool, const PoolKey *key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    PoolBucket *hosts =
        find_bucket(pool, &(PoolKey){key->template, key->resources, .tenant = NULL});
    PoolBucket *bucket = hosts && hosts->target > 0 ? hosts : bucket_for(pool, key);

    if (bucket->share.tenant)
        bucket->claims++;
    demand_note_claim(&bucket->demand, deadline_after(0));
    bucket->share.used_at = now_ms();
    bucket->forget_at = deadline_after(REMEMBER_MS);
    if (bucket->ready.length > 0 && bucket->ready.length >= bucket->share.granted)
        bucket->fill_at = MAX(bucket->fill_at, deadline_after(REFILL_DELAY_MS));
    bucket->deaths = 0;
    bucket->suspended_until = 0;
    bucket->callers++;
    return bucket;
}

/* A guest that is starting already is ready sooner than one that the caller would start. */
static WarmVm *take(Pool *pool, PoolBucket *bucket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    bool is_hit = bucket->ready.length > 0;

    bucket->waiters++;
    while (bucket->ready.length == 0 && bucket->starters >= bucket->waiters)
        g_cond_wait(&pool->started, &pool->lock);
    bucket->waiters--;

    WarmVm *warm = g_queue_pop_head(&bucket->ready);
    if (warm)
        warm->instance->was_warm = is_hit;
    return warm;
}

static void end_claim(Pool *pool, PoolBucket *bucket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    bucket->callers--;
    g_cond_signal(&pool->changed);
}

Instance *pool_claim(Pool *pool, const PoolKey *key, char **id, GError **error)
{
    PoolBucket *bucket = begin_claim(pool, key);
    g_autoptr(WarmVm) warm = NULL;

    while ((warm = take(pool, bucket)) && !warm_vm_activate(warm))
        warm_vm_free(warm);
    if (!warm)
        warm = warm_vm_start(pool->snapshots, key, NO_PROGRESS, error);
    end_claim(pool, bucket);
    if (!warm)
        return NULL;
    *id = g_steal_pointer(&warm->id);
    return g_steal_pointer(&warm->instance);
}

static void status_clear(void *status)
{
    template_unref(((PoolStatus *)status)->template);
    g_free(((PoolStatus *)status)->tenant);
}

GArray *pool_status(Pool *pool)
{
    GArray *statuses = g_array_new(FALSE, FALSE, sizeof(PoolStatus));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    g_array_set_clear_func(statuses, status_clear);
    resize_buckets(pool);
    for (guint i = 0; i < pool->buckets->len; i++) {
        const PoolBucket *bucket = pool->buckets->pdata[i];

        if (bucket->share.granted > 0)
            g_array_append_vals(statuses,
                                &(PoolStatus){template_ref(bucket->template), bucket->resources,
                                              g_strdup(bucket->share.tenant), bucket->ready.length,
                                              bucket->share.granted},
                                1);
    }
    return statuses;
}

void pool_close(Pool *pool)
{
    g_mutex_lock(&pool->lock);
    pool->closing = true;
    g_cond_signal(&pool->changed);
    g_mutex_unlock(&pool->lock);
    g_thread_join(pool->thread);
    close(pool->cancel_pipe[1]);
    g_thread_pool_free(pool->workers, FALSE, TRUE);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    for (guint i = 0; i < pool->buckets->len; i++)
        trim(pool->buckets->pdata[i], 0);
}
