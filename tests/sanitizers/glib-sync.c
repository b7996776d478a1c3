/*
 * Tells ThreadSanitizer how GLib orders threads. The library is not instrumented, and builds these
 * on futexes and atomics of its own. GRecMutex, GRWLock and GThread rest on pthreads, which TSan
 * sees by itself.
 */
#include "tests/sanitizers/original.h"

#include <errno.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* For a call in which GLib touches only memory of its own, under a lock of its own. */
#define UNWATCHED(statement)                           \
    do {                                               \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__); \
        statement;                                     \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);   \
    } while (0)

/* Mutexes */

static void note_locked(GMutex *mutex, unsigned how)
{
    __tsan_mutex_pre_lock(mutex, how);
    __tsan_mutex_post_lock(mutex, how, 0);
}

static void note_unlocking(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

void g_mutex_lock(GMutex *mutex)
{
    ORIGINAL(g_mutex_lock)(mutex);
    note_locked(mutex, 0);
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    gboolean locked = ORIGINAL(g_mutex_trylock)(mutex);

    if (locked)
        note_locked(mutex, __tsan_mutex_try_lock);
    return locked;
}

void g_mutex_unlock(GMutex *mutex)
{
    note_unlocking(mutex);
    ORIGINAL(g_mutex_unlock)(mutex);
}

void g_mutex_clear(GMutex *mutex)
{
    __tsan_mutex_destroy(mutex, 0);
    ORIGINAL(g_mutex_clear)(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    note_unlocking(mutex);
    ORIGINAL(g_cond_wait)(cond, mutex);
    note_locked(mutex, 0);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    note_unlocking(mutex);
    gboolean signalled = ORIGINAL(g_cond_wait_until)(cond, mutex, end_time);
    note_locked(mutex, 0);
    return signalled;
}

/* Queues */

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
    __tsan_release(queue);
    UNWATCHED(ORIGINAL(g_async_queue_push)(queue, data));
}

static void *note_popped(GAsyncQueue *queue, void *data)
{
    if (data)
        __tsan_acquire(queue);
    return data;
}

gpointer g_async_queue_pop(GAsyncQueue *queue)
{
    return note_popped(queue, ORIGINAL(g_async_queue_pop)(queue));
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue)
{
    return note_popped(queue, ORIGINAL(g_async_queue_try_pop)(queue));
}

gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout)
{
    return note_popped(queue, ORIGINAL(g_async_queue_timeout_pop)(queue, timeout));
}

/* Thread pools. A job follows its own push alone, and the end of the pool follows every job. */

typedef struct {
    GFunc function;
    void *context;
} Work;

static void run_job(void *box, void *argument)
{
    Work *work = argument;

    __tsan_acquire(box);
    void *job = *(void **)box;
    g_free(box);
    work->function(job, work->context);
    __tsan_release(work);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive,
                               GError **error)
{
    Work *work = g_memdup2(&(Work){func, user_data}, sizeof *work);
    GThreadPool *pool;

    UNWATCHED(pool = ORIGINAL(g_thread_pool_new)(run_job, work, max_threads, exclusive, error));
    return pool;
}

/* NULL for a pool that GIO has made with another constructor. */
static Work *work_of(GThreadPool *pool)
{
    Work *work;

    UNWATCHED(work = pool->func == run_job ? pool->user_data : NULL);
    return work;
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
    gboolean pushed;

    if (work_of(pool)) {
        data = g_memdup2(&data, sizeof data);
        __tsan_release(data);
    }
    UNWATCHED(pushed = ORIGINAL(g_thread_pool_push)(pool, data, error));
    return pushed;
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
    Work *work = work_of(pool);

    UNWATCHED(ORIGINAL(g_thread_pool_free)(pool, immediate, wait_));
    if (work && wait_) {
        __tsan_acquire(work);
        g_free(work);
    }
}

/* Reference counts. The last release follows all the others. */

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box)
{
    __tsan_acquire(box);
    if (clear_box)
        clear_box(box);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    clear_box = clear_func;
    __tsan_release(mem_block);
    ORIGINAL(g_atomic_rc_box_release_full)(mem_block, acquire_and_clear);
}

/* What GLib makes on first use, and then hands to every thread, is made while there is only one. */
__attribute__((constructor)) static void make_shared_things(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
    for (int number = 0; number <= EHWPOISON; number++)
        (void)*(const volatile char *)g_strerror(number);
}

/* libvirt's event loops are main contexts of GLib's, whose locks are never taken in the open. */

int virEventRegisterDefaultImpl(void);
int virEventRunDefaultImpl(void);

/* Otherwise whichever thread comes first makes the context, and its descriptor. */
int virEventRegisterDefaultImpl(void)
{
    g_main_context_default();
    return ORIGINAL(virEventRegisterDefaultImpl)();
}

int virEventRunDefaultImpl(void)
{
    int status;

    UNWATCHED(status = ORIGINAL(virEventRunDefaultImpl)());
    return status;
}

/* It runs one for each machine. hutch has none of its own. */
void g_main_loop_run(GMainLoop *loop)
{
    UNWATCHED(ORIGINAL(g_main_loop_run)(loop));
}
