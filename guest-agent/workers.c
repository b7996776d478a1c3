#include "guest-agent/workers.h"

#include "common/scope.h"
#include "guest-agent/thread.h"

#include <semaphore.h>

enum {
    MAX_IDLE = 4
};

typedef struct {
    Workers *workers;
    sem_t assigned;
    Job *job;
    void *argument;
} Worker;

struct Workers {
    pthread_mutex_t lock;
    Worker *idle[MAX_IDLE];
    size_t idle_count;
};

Workers *workers_new(void)
{
    Workers *workers = calloc(1, sizeof *workers);

    if (workers)
        pthread_mutex_init(&workers->lock, NULL);
    return workers;
}

static bool join_idle(Worker *worker)
{
    Workers *workers = worker->workers;

    LOCK_SCOPE(&workers->lock);
    if (workers->idle_count == MAX_IDLE)
        return false;
    workers->idle[workers->idle_count++] = worker;
    return true;
}

static Worker *take_idle(Workers *workers)
{
    LOCK_SCOPE(&workers->lock);
    return workers->idle_count > 0 ? workers->idle[--workers->idle_count] : NULL;
}

static void *work(void *argument)
{
    auto_free Worker *worker = argument;

    while (worker->job(worker->argument) && join_idle(worker))
        while (sem_wait(&worker->assigned) < 0)
            continue;
    return NULL;
}

static int start_worker(Workers *workers, Job *job, void *argument)
{
    Worker *worker = malloc(sizeof *worker);

    if (!worker)
        return -ENOMEM;
    *worker = (Worker){.workers = workers, .job = job, .argument = argument};
    sem_init(&worker->assigned, 0, 0);

    int result = thread_start(work, worker, NULL);
    if (result < 0)
        free(worker);
    return result;
}

int workers_run(Workers *workers, Job *job, void *argument)
{
    Worker *worker = take_idle(workers);

    if (!worker)
        return start_worker(workers, job, argument);
    worker->job = job;
    worker->argument = argument;
    sem_post(&worker->assigned);
    return 0;
}
