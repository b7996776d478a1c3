#include "daemon/sandbox/pool.h"

#include "daemon/sandbox/demand.h"
#include "daemon/sandbox/shares.h"
#include "daemon/sandbox/waiting.h"

#include <fcntl.h>
#include <glib-unix.h>

enum {
    /* A shelf that is not stocked is filled from the second claim within this time. */
    REMEMBER_MS = 10 * 60 * 1000,
    /* The room for tenants' guests, in shelves of the usual size. */
    SHELVES_IN_ALL = 12,
    SHELVES_PER_TENANT = 4,
    /* How far demand may swell a shelf, in the same unit. */
    LARGEST_SHELF = 4,
    RETRY_MS = 10 * 1000,
    MAX_RETRY_DOUBLINGS = 6,
    TICK_MS = 1000,
    /* So that the refill takes no core from the request that made the gap. */
    REFILL_DELAY_MS = 50,
};

typedef struct {
    Share share; /* the host's has no tenant */
    Template *template;
    Resources resources;
    GQueue waiting;
    Demand demand;
    unsigned stock, claims, failures;
    unsigned deaths; /* of waiting guests, since the last claim */
    Deadline forget_at, fill_at, suspended_until;
    bool is_proven; /* its last guest started, so its seed is there */

    /* Threads that have it without the lock, so that it may not be freed. */
    unsigned workers, growers; /* the pool's, and those of them that are starting a guest */
    unsigned callers, queuers; /* claims, and those of them that wait for a grower */
} Shelf;

/* Care for a guest that is off its shelf meanwhile or, without one, a new guest. */
typedef struct {
    Shelf *shelf;
    Waiting *waiting;
} Job;

struct Pool {
    Seeds *seeds;
    Admission *admission;
    Meter *meter;
    unsigned size, cores;
    GThread *keeper;
    GThreadPool *workers;
    int hang_up[2]; /* a pipe whose closing cancels the workers */

    GMutex lock;
    GCond changed, grown; /* for the keeper, and for queuers */
    GPtrArray *shelves;
    bool closing;
};

static void trim(Shelf *shelf, unsigned size)
{
    while (shelf->waiting.length > size)
        waiting_free(g_queue_pop_tail(&shelf->waiting));
}

static void shelf_free(void *argument)
{
    Shelf *shelf = argument;

    trim(shelf, 0);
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
            memcmp(&shelf->resources, &order->resources, sizeof order->resources) == 0 &&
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
        shelf->resources = order->resources;
        g_ptr_array_add(pool->shelves, shelf);
    }
    return shelf;
}

static unsigned least_size(const Pool *pool, const Shelf *shelf)
{
    if (shelf->stock > 0)
        return shelf->stock;
    return shelf->share.tenant && shelf->claims >= 2 && shelf->template->pool_size != 0 ? pool->size
                                                                                        : 0;
}

static unsigned wanted(const Pool *pool, const Shelf *shelf)
{
    unsigned least = least_size(pool, shelf);
    unsigned level = demand_level(&shelf->demand, deadline_after(0));

    return least ? MAX(least, MIN(level, LARGEST_SHELF * pool->size)) : 0;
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
        if (!shelf->stock && !shelf->claims && !shelf->workers && !shelf->callers)
            g_ptr_array_remove_index(pool->shelves, i);
        else if (shelf->share.tenant)
            g_ptr_array_add(shared, shelf);
    }
    shares_divide(shared, SHELVES_IN_ALL * pool->size, SHELVES_PER_TENANT * pool->size);
    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        trim(shelf, shelf->share.granted + shelf->queuers);
    }
    g_cond_signal(&pool->changed);
}

static bool may_fill(const Pool *pool, const Shelf *shelf)
{
    return admission_check_host(pool->admission, NULL) &&
           meter_check_budget(pool->meter, shelf->share.tenant ?: "", NULL);
}

/* This and the next need the lock, and release it meanwhile. */
static Waiting *grow(Pool *pool, Shelf *shelf, const Progress *progress)
{
    Order order = {shelf->template, shelf->resources, shelf->share.tenant ?: ""};
    g_autoptr(GError) error = NULL;

    g_mutex_unlock(&pool->lock);
    Waiting *waiting =
        may_fill(pool, shelf) ? waiting_grow(pool->seeds, &order, progress, &error) : NULL;
    if (error && !error_is(error, ERROR_CANCELLED))
        g_warning("cannot fill the pool: %s", error->message);
    g_mutex_lock(&pool->lock);

    if (!waiting)
        shelf->fill_at = deadline_after(RETRY_MS << shelf->failures);
    shelf->failures = error ? MIN(shelf->failures + 1, MAX_RETRY_DOUBLINGS) : 0;
    shelf->is_proven = waiting != NULL;
    shelf->growers--;
    g_cond_broadcast(&pool->grown);
    return waiting;
}

static Waiting *make_guest(Pool *pool, Shelf *shelf)
{
    Progress progress = {.cancel_fd = pool->hang_up[0], .leaves_at = DEADLINE_NEVER};
    Waiting *waiting = grow(pool, shelf, &progress);

    if (waiting && !shelf->callers) {
        g_mutex_unlock(&pool->lock);
        startup_rehearse(waiting->instance.guest, shelf->template, &progress);
        g_mutex_lock(&pool->lock);
    }
    if (waiting && shelf->template->tenant)
        waiting_limit_cpu(waiting);
    return waiting;
}

/* A template whose guests keep dying must not have its code run over and over for nothing. */
static void note_death(Shelf *shelf)
{
    if (shelf->deaths > 0)
        shelf->suspended_until = deadline_after(RETRY_MS << shelf->deaths);
    shelf->deaths = MIN(shelf->deaths + 1, MAX_RETRY_DOUBLINGS);
}

static void work(void *argument, void *context)
{
    g_autofree Job *job = argument;
    Pool *pool = context;
    Shelf *shelf = job->shelf;
    Waiting *waiting = job->waiting;
    bool is_new = !waiting;

    if (waiting && !waiting_take_care(waiting))
        g_clear_pointer(&waiting, waiting_free);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    if (is_new)
        waiting = make_guest(pool, shelf);
    else if (!waiting)
        note_death(shelf);
    if (waiting)
        g_queue_push_tail(&shelf->waiting, waiting);
    shelf->workers--;
    g_cond_broadcast(&pool->grown);
    g_cond_signal(&pool->changed);
}

static void assign(Pool *pool, Shelf *shelf, Waiting *waiting)
{
    shelf->workers++;
    shelf->growers += !waiting;
    g_thread_pool_push(pool->workers, g_memdup2(&(Job){shelf, waiting}, sizeof(Job)), NULL);
}

static void assign_care(Pool *pool, Shelf *shelf)
{
    for (GList *link = shelf->waiting.head, *next; link; link = next) {
        next = link->next;
        if (waiting_needs_care(link->data)) {
            assign(pool, shelf, link->data);
            g_queue_delete_link(&shelf->waiting, link);
        }
    }
}

/* Workers are counted by tenant, so a template that is slow to start delays no other's. They leave
 * half of the cores to sandboxes until the shelf is empty, and one to each caller who helps itself.
 */
static bool has_core_for(const Pool *pool, const Shelf *shelf)
{
    unsigned most = shelf->waiting.length > 0 ? (pool->cores + 1) / 2 : pool->cores;
    unsigned busy = shelf->callers - shelf->queuers;

    for (guint i = 0; i < pool->shelves->len; i++) {
        const Shelf *other = pool->shelves->pdata[i];

        if (g_strcmp0(other->share.tenant, shelf->share.tenant) == 0)
            busy += other->workers;
    }
    return busy < most && (shelf->is_proven || shelf->workers == 0);
}

/* The emptiest that may be filled now. Moves *LOOK_AT up to when another may be. */
static Shelf *next_to_fill(const Pool *pool, Deadline *look_at)
{
    Shelf *emptiest = NULL;

    for (guint i = 0; i < pool->shelves->len; i++) {
        Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->waiting.length + shelf->workers >= shelf->share.granted ||
            deadline_remaining(shelf->suspended_until) > 0)
            continue;
        if (deadline_remaining(shelf->fill_at) > 0)
            *look_at = MIN(*look_at, shelf->fill_at);
        else if (has_core_for(pool, shelf) &&
                 (!emptiest || shelf->waiting.length < emptiest->waiting.length))
            emptiest = shelf;
    }
    return emptiest;
}

static void *keep_filled(void *argument)
{
    Pool *pool = argument;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    while (!pool->closing) {
        Deadline look_at = deadline_after(TICK_MS);

        arrange(pool);
        for (guint i = 0; i < pool->shelves->len; i++)
            assign_care(pool, pool->shelves->pdata[i]);
        for (Shelf *shelf; (shelf = next_to_fill(pool, &look_at));)
            assign(pool, shelf, NULL);
        g_cond_wait_until(&pool->changed, &pool->lock, look_at * 1000);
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
    pool->cores = g_get_num_processors();
    pool->workers = g_thread_pool_new(work, pool, -1, FALSE, NULL);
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
        Order order = {stock->template, stock->template->resources, stock->tenant};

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

static Shelf *approach(Pool *pool, const Order *order)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    Shelf *hosts = find_shelf(pool, &(Order){order->template, order->resources, NULL});
    Shelf *shelf = hosts && hosts->stock > 0 ? hosts : shelf_for(pool, order);

    if (shelf->share.tenant)
        shelf->claims++;
    demand_note_claim(&shelf->demand, deadline_after(0));
    shelf->share.used_at = g_get_real_time() / 1000;
    shelf->forget_at = deadline_after(REMEMBER_MS);
    if (shelf->waiting.length > 0 && shelf->waiting.length >= shelf->share.granted)
        shelf->fill_at = MAX(shelf->fill_at, deadline_after(REFILL_DELAY_MS));
    shelf->deaths = 0;
    shelf->suspended_until = 0;
    shelf->callers++;
    return shelf;
}

/* A guest that is starting already is ready sooner than one that the caller would start. */
static Waiting *take(Pool *pool, Shelf *shelf)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    bool is_hit = shelf->waiting.length > 0;

    shelf->queuers++;
    while (shelf->waiting.length == 0 && shelf->growers >= shelf->queuers)
        g_cond_wait(&pool->grown, &pool->lock);
    shelf->queuers--;

    Waiting *waiting = g_queue_pop_head(&shelf->waiting);
    if (waiting)
        waiting->instance.was_warm = is_hit;
    return waiting;
}

static void leave(Pool *pool, Shelf *shelf)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);

    shelf->callers--;
    g_cond_signal(&pool->changed);
}

char *pool_claim(Pool *pool, const Order *order, Instance *instance, GError **error)
{
    Shelf *shelf = approach(pool, order);
    g_autoptr(Waiting) waiting = NULL;

    while ((waiting = take(pool, shelf)) && !waiting_wake(waiting))
        waiting_free(waiting);
    if (!waiting)
        waiting = waiting_grow(pool->seeds, order, NO_PROGRESS, error);
    leave(pool, shelf);
    if (!waiting)
        return NULL;
    *instance = instance_steal(&waiting->instance);
    return g_steal_pointer(&waiting->id);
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
    arrange(pool);
    for (guint i = 0; i < pool->shelves->len; i++) {
        const Shelf *shelf = pool->shelves->pdata[i];

        if (shelf->share.granted > 0)
            g_array_append_vals(statuses,
                                &(PoolStatus){template_ref(shelf->template), shelf->resources,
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
    g_thread_pool_free(pool->workers, FALSE, TRUE);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    for (guint i = 0; i < pool->shelves->len; i++)
        trim(pool->shelves->pdata[i], 0);
}
