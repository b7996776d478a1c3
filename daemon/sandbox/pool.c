#include "daemon/sandbox/pool.h"

#include "daemon/sandbox/shares.h"

#include <fcntl.h>
#include <glib-unix.h>

enum {
    /* A shelf that is not stocked is filled from the second claim within this time. */
    DEMAND_MS = 10 * 60 * 1000,
    /* The room for tenants' guests, in shelves of the usual size. */
    SHELVES_IN_ALL = 12,
    SHELVES_PER_TENANT = 4,
    RETRY_MS = 10 * 1000,
    MAX_RETRY_DOUBLINGS = 6,
    TICK_MS = 1000,
    /* A tenant's template runs the tenant's code, which nobody pays for until it is claimed.
     * Starting the vCPUs again would slow a claim, so only a guest that uses this much is stopped.
     */
    CPU_ALLOWANCE_MS = 1000,
};

typedef struct {
    char *id;
    Instance instance;
    int64_t cpu_limit_ms; /* or 0 */
    bool stopped;
} Waiting;

typedef struct {
    Share share; /* the host's has no tenant */
    Template *template;
    Shape shape;
    GQueue waiting;
    unsigned stock, claims, failures;
    Deadline forget_at, retry_at;
    bool filling, stopping; /* a thread has it without the lock, so it may not be freed */
} Shelf;

struct Pool {
    Seeds *seeds;
    Admission *admission;
    Meter *meter;
    unsigned size;
    GThread *keeper;
    GThreadPool *fillers;
    int hang_up[2]; /* a pipe whose closing cancels the fillers */

    GMutex lock;
    GCond changed;
    GPtrArray *shelves;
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

static void shelf_free(void *argument)
{
    Shelf *shelf = argument;

    g_queue_clear_full(&shelf->waiting, waiting_free);
    template_unref(shelf->template);
    g_free(shelf->share.tenant);
    g_free(shelf);
}

/* An order without a tenant is the host's. */
static Shelf *find_shelf(const Pool *pool, const Order *order)
{
    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->template == order->template &&
            memcmp(&shelf->shape, &order->shape, sizeof order->shape) == 0 &&
            g_strcmp0(shelf->share.tenant, order->tenant) == 0)
            return shelf;
    }
    return NULL;
}

static Shelf *shelf_for(Pool *pool, const Order *order)
{
    Shelf *shelf = find_shelf(pool, order);

    if (!shelf) {
        shelf = g_new0(Shelf, 1);
        shelf->share.tenant = g_strdup(order->tenant);
        shelf->share.used_at = order->template->created_at;
        shelf->template = template_ref(order->template);
        shelf->shape = order->shape;
        g_ptr_array_add(pool->shelves, shelf);
    }
    return shelf;
}

static unsigned wanted(const Pool *pool, const Shelf *shelf)
{
    if (shelf->stock > 0)
        return shelf->stock;
    return shelf->share.tenant && shelf->claims >= 2 && shelf->template->pool_size != 0 ? pool->size
                                                                                        : 0;
}

/* Drops the shelves that nobody wants any more, and gives the others their sizes. */
static void arrange(Pool *pool)
{
    g_autoptr(GPtrArray) shared = g_ptr_array_new();

    for (guint i = pool->shelves->len; i-- > 0;) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (deadline_remaining(shelf->forget_at) == 0)
            shelf->claims = 0;
        shelf->share.granted = shelf->share.wanted = wanted(pool, shelf);
        if (!shelf->stock && !shelf->claims && !shelf->filling && !shelf->stopping)
            g_ptr_array_remove_index(pool->shelves, i);
        else if (shelf->share.tenant)
            g_ptr_array_add(shared, shelf);
    }
    shares_divide(shared, SHELVES_IN_ALL * pool->size, SHELVES_PER_TENANT * pool->size);
    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        while (shelf->waiting.length > shelf->share.granted)
            waiting_free(g_queue_pop_tail(&shelf->waiting));
    }
    g_cond_signal(&pool->changed);
}

static Waiting *grow(Pool *pool, const Order *order, const Onlooker *onlooker, GError **error)
{
    g_autoptr(Waiting) waiting = g_new0(Waiting, 1);

    waiting->id = id_new();
    if (!seeds_grow(pool->seeds, order, onlooker, waiting->id, &waiting->instance, error))
        return NULL;
    return g_steal_pointer(&waiting);
}

static Waiting *grow_for_shelf(Pool *pool, const Shelf *shelf, GError **error)
{
    Order order = {shelf->template, shelf->shape, shelf->share.tenant ?: ""};
    Onlooker onlooker = {.cancel_fd = pool->hang_up[0], .leaves_at = DEADLINE_NEVER};
    g_autoptr(Waiting) waiting = grow(pool, &order, &onlooker, error);

    if (!waiting)
        return NULL;
    startup_rehearse(waiting->instance.guest, shelf->template, &onlooker);
    if (shelf->template->tenant)
        waiting->cpu_limit_ms = machine_cpu_ms(waiting->instance.machine) + CPU_ALLOWANCE_MS;
    return g_steal_pointer(&waiting);
}

static bool may_fill(const Pool *pool, const Shelf *shelf)
{
    return admission_check_host(pool->admission, NULL) &&
           meter_check_budget(pool->meter, shelf->share.tenant ?: "", NULL);
}

static void add_guest(void *argument, void *context)
{
    Pool *pool = context;
    Shelf *shelf = argument;
    g_autoptr(GError) error = NULL;
    Waiting *waiting = may_fill(pool, shelf) ? grow_for_shelf(pool, shelf, &error) : NULL;

    if (error && !error_is(error, ERROR_CANCELLED))
        g_warning("cannot fill the pool: %s", error->message);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    if (waiting)
        g_queue_push_tail(&shelf->waiting, waiting);
    else
        shelf->retry_at = deadline_after(RETRY_MS << shelf->failures);
    shelf->failures = error ? MIN(shelf->failures + 1, MAX_RETRY_DOUBLINGS) : 0;
    shelf->filling = false;
    g_cond_signal(&pool->changed);
}

/* Each tenant has one filler at a time, so a template that is slow to start delays no other's. */
static bool has_filler(const Pool *pool, const char *tenant)
{
    for (guint i = 0; i < pool->shelves->len; i++) {
        const Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->filling && g_strcmp0(shelf->share.tenant, tenant) == 0)
            return true;
    }
    return false;
}

static Shelf *next_to_fill(const Pool *pool)
{
    Shelf *emptiest = NULL;

    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->waiting.length < shelf->share.granted &&
            deadline_remaining(shelf->retry_at) == 0 && !has_filler(pool, shelf->share.tenant) &&
            (!emptiest || shelf->waiting.length < emptiest->waiting.length))
            emptiest = shelf;
    }
    return emptiest;
}

static Waiting *take_busy_guest(Shelf *shelf)
{
    for (GList *link = shelf->waiting.head; link; link = link->next) {
        Waiting *waiting = link->data;

        if (waiting->cpu_limit_ms && !waiting->stopped &&
            machine_cpu_ms(waiting->instance.machine) > waiting->cpu_limit_ms) {
            g_queue_delete_link(&shelf->waiting, link);
            return waiting;
        }
    }
    return NULL;
}

/* Returns whether it found one. Releases the lock meanwhile. */
static bool stop_busy_guest(Pool *pool)
{
    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];
        g_autoptr(Waiting) waiting = take_busy_guest(shelf);

        if (!waiting)
            continue;
        shelf->stopping = true;
        g_mutex_unlock(&pool->lock);
        waiting->stopped = machine_stop_cpus(waiting->instance.machine, NULL);
        g_mutex_lock(&pool->lock);
        shelf->stopping = false;
        if (waiting->stopped)
            g_queue_push_tail(&shelf->waiting, g_steal_pointer(&waiting));
        return true;
    }
    return false;
}

static void *keep_filled(void *argument)
{
    Pool *pool = argument;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    while (!pool->closing) {
        if (stop_busy_guest(pool))
            continue;
        arrange(pool);
        for (Shelf *shelf; (shelf = next_to_fill(pool));) {
            shelf->filling = true;
            g_thread_pool_push(pool->fillers, shelf, NULL);
        }
        g_cond_wait_until(&pool->changed, &pool->lock, deadline_after(TICK_MS) * 1000);
    }
    return NULL;
}

Pool *pool_new(Seeds *seeds, Admission *admission, Meter *meter, GError **error)
{
    g_autofree Pool *pool = g_new0(Pool, 1);

    if (!g_unix_open_pipe(pool->hang_up, FD_CLOEXEC, error))
        return NULL;
    pool->seeds = seeds;
    pool->admission = admission;
    pool->meter = meter;
    pool->shelves = g_ptr_array_new_with_free_func(shelf_free);
    pool->fillers = g_thread_pool_new(add_guest, pool, -1, FALSE, NULL);
    pool->keeper = g_thread_new("pool", keep_filled, pool);
    return g_steal_pointer(&pool);
}

void pool_set_stocks(Pool *pool, unsigned size, const GArray *stocks)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    pool->size = size;

    for (guint i = 0; i < pool->shelves->len; i++)
        ((Shelf *)pool->shelves->pdata[i])->stock = 0;
    for (guint i = 0; i < stocks->len; i++) {
        const Stock *stock = &g_array_index(stocks, Stock, i);
        Order order = {stock->template, stock->template->shape, stock->tenant};

        shelf_for(pool, &order)->stock = stock->size;
    }
    arrange(pool);
}

void pool_retire(Pool *pool, const Template *template)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->template == template)
            shelf->stock = shelf->claims = 0;
    }
    arrange(pool);
}

static Waiting *take(Pool *pool, const Order *order)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    Shelf *shelf =
        find_shelf(pool, &(Order){order->template, order->shape, NULL}) ?: shelf_for(pool, order);

    if (shelf->share.tenant)
        shelf->claims++;
    shelf->share.used_at = g_get_real_time() / 1000;
    shelf->forget_at = deadline_after(DEMAND_MS);
    g_cond_signal(&pool->changed);
    return g_queue_pop_head(&shelf->waiting);
}

/* Setting the clock also shows that the guest is still alive. */
static bool wake(const Waiting *waiting)
{
    return (!waiting->stopped || machine_start_cpus(waiting->instance.machine, NULL)) &&
           guest_thaw(waiting->instance.guest, NULL);
}

char *pool_claim(Pool *pool, const Order *order, Instance *instance, GError **error)
{
    g_autoptr(Waiting) waiting = NULL;

    while ((waiting = take(pool, order)) && !wake(waiting))
        waiting_free(waiting);
    if (waiting)
        waiting->instance.was_warm = true;
    else if (!(waiting = grow(pool, order, NO_ONLOOKER, error)))
        return NULL;
    *instance = instance_steal(&waiting->instance);
    return g_steal_pointer(&waiting->id);
}

static void status_clear(void *status)
{
    template_unref(((ShelfStatus *)status)->template);
    g_free(((ShelfStatus *)status)->tenant);
}

GArray *pool_status(Pool *pool)
{
    GArray *statuses = g_array_new(FALSE, FALSE, sizeof(ShelfStatus));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    g_array_set_clear_func(statuses, status_clear);
    arrange(pool);
    for (guint i = 0; i < pool->shelves->len; i++) {
        const Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->share.granted > 0)
            g_array_append_vals(statuses,
                                &(ShelfStatus){template_ref(shelf->template), shelf->shape,
                                               g_strdup(shelf->share.tenant), shelf->waiting.length,
                                               shelf->share.granted},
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
    g_thread_join(pool->keeper);
    close(pool->hang_up[1]);
    g_thread_pool_free(pool->fillers, FALSE, TRUE);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    g_ptr_array_set_size(pool->shelves, 0);
}
