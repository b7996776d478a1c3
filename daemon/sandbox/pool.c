#include "daemon/sandbox/pool.h"

#include "daemon/guest/processes.h"

enum {
    /* A shelf that is not stocked for good is filled from the second claim within this time. */
    DEMAND_MS = 10 * 60 * 1000,
    MAX_SHELVES = 12,
    RETRY_MS = 10 * 1000,
};

typedef struct {
    char *id;
    Instance instance;
} Waiting;

typedef struct {
    const Template *template;
    Shape shape;
    GQueue waiting;
    bool permanent;
    unsigned claims;
    Deadline forget_at, retry_at;
} Shelf;

struct Pool {
    Seeds *seeds;
    Admission *admission;
    unsigned size;
    GThread *filler;

    GMutex lock;
    GCond changed;
    GPtrArray *shelves; /* only the filler removes one */
    bool closing;
};

static void waiting_free(void *argument)
{
    Waiting *waiting = argument;

    instance_clear(&waiting->instance);
    g_free(waiting->id);
    g_free(waiting);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waiting, waiting_free)

static void shelf_free(void *shelf)
{
    g_queue_clear_full(&((Shelf *)shelf)->waiting, waiting_free);
    g_free(shelf);
}

static unsigned wanted(const Pool *pool, const Shelf *shelf)
{
    return shelf->permanent || shelf->claims >= 2 ? pool->size : 0;
}

/* NULL if there are too many. */
static Shelf *shelf_for(Pool *pool, const Template *template, const Shape *shape)
{
    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->template == template && memcmp(&shelf->shape, shape, sizeof *shape) == 0)
            return shelf;
    }
    if (pool->shelves->len >= MAX_SHELVES)
        return NULL;

    Shelf *shelf = g_memdup2(&(Shelf){.template = template, .shape = *shape}, sizeof *shelf);
    g_ptr_array_add(pool->shelves, shelf);
    return shelf;
}

static Waiting *grow(Pool *pool, const Template *template, const Shape *shape, GError **error)
{
    g_autoptr(Waiting) waiting = g_new0(Waiting, 1);

    waiting->id = id_new();
    if (!seeds_grow(pool->seeds, template, shape, waiting->id, &waiting->instance, error))
        return NULL;
    return g_steal_pointer(&waiting);
}

/* The first command after a restore is ten times slower than the next, so it is not the tenant's.
 */
static void rehearse(Guest *guest, const Template *template)
{
    auto_json json_object *description = template_describe(template);
    auto_json json_object *argv = json_object_new_array();
    Command command = {.argv = argv,
                       .user = message_string(description, "user", NULL),
                       .keeps_input = true,
                       .tag = INTERNAL_TAG "warm"};
    Exit exit;

    json_object_array_add(argv, json_object_new_string("true"));
    guest_run(UNATTENDED(guest), &command, &exit, NULL);
}

/* Drops the shelves that nobody wants any more, and picks the emptiest of those that lack guests.
 */
static Shelf *next_to_fill(Pool *pool)
{
    Shelf *emptiest = NULL;

    for (guint i = pool->shelves->len; i-- > 0;) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (!shelf->permanent && deadline_remaining(shelf->forget_at) == 0)
            g_ptr_array_remove_index(pool->shelves, i);
        else if (shelf->waiting.length < wanted(pool, shelf) &&
                 deadline_remaining(shelf->retry_at) == 0 &&
                 (!emptiest || shelf->waiting.length <= emptiest->waiting.length))
            emptiest = shelf;
    }
    return emptiest;
}

/* Releases the lock meanwhile. */
static void add_guest(Pool *pool, Shelf *shelf)
{
    g_autoptr(GError) error = NULL;
    Waiting *waiting = NULL;

    g_mutex_unlock(&pool->lock);
    if (admission_check_host(pool->admission, NULL) &&
        (waiting = grow(pool, shelf->template, &shelf->shape, &error)))
        rehearse(waiting->instance.guest, shelf->template);
    if (error)
        g_warning("cannot fill the pool: %s", error->message);
    g_mutex_lock(&pool->lock);

    if (waiting)
        g_queue_push_tail(&shelf->waiting, waiting);
    else
        shelf->retry_at = deadline_after(RETRY_MS);
}

static void *keep_filled(void *argument)
{
    Pool *pool = argument;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    while (!pool->closing) {
        Shelf *shelf = next_to_fill(pool);

        if (shelf)
            add_guest(pool, shelf);
        else
            g_cond_wait_until(&pool->changed, &pool->lock, deadline_after(RETRY_MS) * 1000);
    }
    return NULL;
}

Pool *pool_new(Seeds *seeds, Admission *admission, unsigned size)
{
    Pool *pool = g_new0(Pool, 1);

    pool->seeds = seeds;
    pool->admission = admission;
    pool->size = size;
    pool->shelves = g_ptr_array_new_with_free_func(shelf_free);
    pool->filler = g_thread_new("pool", keep_filled, pool);
    return pool;
}

void pool_stock(Pool *pool, const Template *template, const Shape *shape)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    Shelf *shelf = shelf_for(pool, template, shape);

    if (shelf)
        shelf->permanent = true;
    g_cond_signal(&pool->changed);
}

static Waiting *take(Pool *pool, const Template *template, const Shape *shape)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    Shelf *shelf = shelf_for(pool, template, shape);

    if (!shelf)
        return NULL;
    shelf->claims++;
    shelf->forget_at = deadline_after(DEMAND_MS);
    g_cond_signal(&pool->changed);
    return g_queue_pop_head(&shelf->waiting);
}

char *pool_claim(Pool *pool, const Template *template, const Shape *shape, Instance *instance,
                 GError **error)
{
    g_autoptr(Waiting) waiting = NULL;

    /* Setting the clock also shows that the guest is still alive. */
    while ((waiting = take(pool, template, shape)) && !guest_thaw(waiting->instance.guest, NULL))
        waiting_free(waiting);
    if (!waiting && !(waiting = grow(pool, template, shape, error)))
        return NULL;
    *instance = instance_steal(&waiting->instance);
    return g_steal_pointer(&waiting->id);
}

GArray *pool_status(Pool *pool)
{
    GArray *statuses = g_array_new(FALSE, FALSE, sizeof(ShelfStatus));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    for (guint i = 0; i < pool->shelves->len; i++) {
        const Shelf *shelf = pool->shelves->pdata[i];
        ShelfStatus status = {shelf->template, shelf->shape, shelf->waiting.length,
                              wanted(pool, shelf)};

        if (status.size > 0)
            g_array_append_val(statuses, status);
    }
    return statuses;
}

void pool_close(Pool *pool)
{
    g_mutex_lock(&pool->lock);
    pool->closing = true;
    g_cond_signal(&pool->changed);
    g_mutex_unlock(&pool->lock);
    g_thread_join(pool->filler);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    g_ptr_array_set_size(pool->shelves, 0);
}
