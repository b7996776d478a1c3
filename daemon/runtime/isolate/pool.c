#include "daemon/runtime/isolate/pool.h"

#include "common/files.h"
#include "daemon/runtime/demand.h"

enum {
    /* The most that demand adds, to all buckets together. */
    MOST_FOR_DEMAND = 64,
    MAX_FILLERS = 8,
    /* A start takes a core for 50 ms, so it waits until the claimer has had its first reply. */
    REFILL_DELAY_MS = 15,
    REVIEW_MS = 2000,
    RETRY_MS = 10 * 1000,
};

/* The pool and each start hold a reference. The pool's lock guards all but `config`. */
typedef struct {
    Template *template;
    int64_t memory_mb;
    GQueue ready; /* of Instance, oldest first */
    Demand demand;
    unsigned wanted, starting;
    bool is_retired;

    GMutex configuring;
    char *config; /* NULL until the first start */
} Bucket;

struct IsolatePool {
    Workerds *workerds;
    Templates *templates;
    RuntimeLimits limits;
    GPtrArray *fillers; /* of GThread */

    GMutex lock;
    GCond changed;
    GPtrArray *buckets; /* all of one template. The first has its own size */
    unsigned size;
    Deadline refills_at;
    bool is_closed;
};

static void bucket_clear(void *argument)
{
    Bucket *bucket = argument;

    if (bucket->config)
        files_remove(bucket->config);
    g_free(bucket->config);
    template_unref(bucket->template);
    g_mutex_clear(&bucket->configuring);
}

static void bucket_unref(Bucket *bucket)
{
    g_atomic_rc_box_release_full(bucket, bucket_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bucket, bucket_unref)

static void retire(void *argument)
{
    g_autoptr(Bucket) bucket = argument;

    bucket->is_retired = true;
    g_queue_clear_full(&bucket->ready, (GDestroyNotify)instance_destroy);
}

static Instance *start(IsolatePool *pool, Bucket *bucket, GError **error)
{
    g_mutex_lock(&bucket->configuring);
    if (!bucket->config)
        bucket->config = workerds_write_config(pool->workerds, bucket->memory_mb, error);

    const char *config = bucket->config;
    g_mutex_unlock(&bucket->configuring);
    return config ? workerd_start(pool->workerds, config, bucket->memory_mb, error) : NULL;
}

/* The functions from here to fill() need the lock. */

static Bucket *bucket_for(IsolatePool *pool, Template *template, int64_t memory_mb)
{
    for (guint i = 0; i < pool->buckets->len; i++)
        if (((Bucket *)pool->buckets->pdata[i])->memory_mb == memory_mb)
            return pool->buckets->pdata[i];

    Bucket *bucket = g_atomic_rc_box_new0(Bucket);
    bucket->template = template_ref(template);
    bucket->memory_mb = memory_mb;
    g_ptr_array_add(pool->buckets, bucket);
    return bucket;
}

/* TEMPLATE is NULL if the host lacks it. */
static void follow_template(IsolatePool *pool, Template *template)
{
    if (pool->buckets->len > 0 && ((Bucket *)pool->buckets->pdata[0])->template != template)
        g_ptr_array_set_size(pool->buckets, 0);
    if (template)
        bucket_for(pool, template, template->resources.memory_mb);
}

/* Gives up those that have died, and those that are not wanted. */
static void trim(Bucket *bucket)
{
    for (guint left = bucket->ready.length; left > 0; left--) {
        Instance *instance = g_queue_pop_head(&bucket->ready);

        if (bucket->ready.length >= bucket->wanted || instance_has_exited(instance))
            instance_destroy(instance);
        else
            g_queue_push_tail(&bucket->ready, instance);
    }
}

/* Each bucket may have half of what those before it have left. */
static void review(IsolatePool *pool, bool has_room)
{
    unsigned left = has_room && pool->limits.has_plenty(pool->limits.context) ? MOST_FOR_DEMAND : 0;

    for (guint i = 0; i < pool->buckets->len; i++) {
        Bucket *bucket = pool->buckets->pdata[i];
        unsigned demand = demand_level(&bucket->demand, deadline_after(0));
        unsigned granted = MIN(demand, (left + 1) / 2);

        left -= granted;
        bucket->wanted = i == 0 && has_room ? MAX(pool->size, granted) : granted;
        trim(bucket);
        if (i > 0 && demand == 0)
            g_ptr_array_remove_index(pool->buckets, i--);
    }
}

/* Of those that are not full, the one that holds fewest. */
static Bucket *find_neediest(const IsolatePool *pool)
{
    Bucket *neediest = NULL;
    unsigned fewest = G_MAXUINT;

    for (guint i = 0; i < pool->buckets->len; i++) {
        Bucket *bucket = pool->buckets->pdata[i];
        unsigned count = bucket->ready.length + bucket->starting;

        if (count < bucket->wanted && count < fewest) {
            neediest = bucket;
            fewest = count;
        }
    }
    return neediest;
}

/* Releases the lock meanwhile. */
static void add_one(IsolatePool *pool, Bucket *neediest)
{
    g_autoptr(Bucket) bucket = g_atomic_rc_box_acquire(neediest);
    g_autoptr(GError) error = NULL;

    bucket->starting++;
    g_mutex_unlock(&pool->lock);
    g_autoptr(OwnedInstance) instance = start(pool, bucket, &error);
    g_mutex_lock(&pool->lock);
    bucket->starting--;

    if (!instance) {
        g_warning("cannot fill the pool of isolates: %s", error->message);
        pool->refills_at = deadline_after(RETRY_MS);
    } else if (!bucket->is_retired) {
        g_queue_push_tail(&bucket->ready, g_steal_pointer(&instance));
    }
}

/* Starts one process, or waits until there may be one to start. Returns whether to go on. */
static bool fill(IsolatePool *pool)
{
    g_autoptr(Template) template = templates_find_version(pool->templates, ISOLATE_TEMPLATE, NULL);
    bool has_room = template && pool->limits.may_fill_pool(pool->limits.context, "");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    if (pool->is_closed)
        return false;
    follow_template(pool, template);
    review(pool, has_room);

    Bucket *bucket = find_neediest(pool);
    if (bucket && deadline_remaining(pool->refills_at) == 0)
        add_one(pool, bucket);
    else if (!bucket)
        g_cond_wait_until(&pool->changed, &pool->lock, deadline_after(REVIEW_MS) * 1000);
    while (!pool->is_closed && deadline_remaining(pool->refills_at) > 0)
        g_cond_wait_until(&pool->changed, &pool->lock, pool->refills_at * 1000);
    return true;
}

static void *run_filler(void *pool)
{
    while (fill(pool))
        continue;
    return NULL;
}

IsolatePool *isolate_pool_new(Workerds *workerds, Templates *templates)
{
    IsolatePool pool = {workerds, templates, .fillers = g_ptr_array_new(),
                        .buckets = g_ptr_array_new_with_free_func(retire)};

    return g_memdup2(&pool, sizeof pool);
}

/* Refills use at most half the cores. A request that finds none ready starts its own. */
void isolate_pool_open(IsolatePool *pool, RuntimeLimits limits)
{
    unsigned count = CLAMP(g_get_num_processors() / 2, 1, MAX_FILLERS);

    pool->limits = limits;
    while (pool->fillers->len < count)
        g_ptr_array_add(pool->fillers, g_thread_new("isolate-pool", run_filler, pool));
}

void isolate_pool_set_size(IsolatePool *pool, unsigned size)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    pool->size = size;
    g_cond_broadcast(&pool->changed);
}

/* Returns a reference to the bucket. *INSTANCE is NULL if that is empty. Only a claim that finds
 * the pool full delays its refill, so that a stream of claims cannot put that off. */
static Bucket *take(IsolatePool *pool, const PoolKey *key, Instance **instance)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    follow_template(pool, key->template);
    if (!find_neediest(pool))
        pool->refills_at = deadline_after(REFILL_DELAY_MS);

    Bucket *bucket = bucket_for(pool, key->template, key->resources.memory_mb);
    while ((*instance = g_queue_pop_tail(&bucket->ready)) && instance_has_exited(*instance))
        instance_destroy(*instance);
    demand_note_claim(&bucket->demand, deadline_after(0));
    g_cond_broadcast(&pool->changed);
    return g_atomic_rc_box_acquire(bucket);
}

Instance *isolate_pool_claim(IsolatePool *pool, const PoolKey *key, GError **error)
{
    Instance *instance;
    g_autoptr(Bucket) bucket = take(pool, key, &instance);

    if (instance)
        instance->was_warm = true;
    return instance ?: start(pool, bucket, error);
}

void isolate_pool_count(IsolatePool *pool, int64_t *ready, int64_t *wanted)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    *ready = *wanted = 0;
    for (guint i = 0; i < pool->buckets->len; i++) {
        const Bucket *bucket = pool->buckets->pdata[i];

        *ready += bucket->ready.length;
        *wanted += bucket->wanted;
    }
}

void isolate_pool_close(IsolatePool *pool)
{
    g_mutex_lock(&pool->lock);
    pool->is_closed = true;
    g_ptr_array_set_size(pool->buckets, 0);
    g_cond_broadcast(&pool->changed);
    g_mutex_unlock(&pool->lock);
    for (guint i = 0; i < pool->fillers->len; i++)
        g_thread_join(pool->fillers->pdata[i]);
}
