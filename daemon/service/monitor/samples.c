#include "daemon/service/monitor/samples.h"

#include <stdatomic.h>

enum {
    /* What a first sample's share of the processors is measured over. */
    FIRST_SPAN_MS = 100,
    /* An idle guest takes about a minute to use this much of the host's CPU. */
    QUIET_CPU_MS = 10,
    WATCH_MS = 10 * 60 * 1000,
    /* The sandboxes that a new daemon adopts are spread over this time. */
    SPREAD_MS = 1000,
};

/* One sandbox's. */
typedef struct {
    Sandbox *sandbox;
    GThreadPool *samplers;
    int64_t cpus, memory_mb, created_at;
    Deadline next_at; /* only `tick` uses it */
    _Atomic Deadline watched_until;
    _Atomic bool is_sampling;

    GMutex lock;
    GArray *samples;
} History;

static const Service service;

/* A guest may claim any numbers. */
static double cpu_percent(const GuestUsage *before, const GuestUsage *after)
{
    double busy = (double)after->cpu_busy_ms - (double)before->cpu_busy_ms;
    double total = (double)after->cpu_total_ms - (double)before->cpu_total_ms;

    return total > 0 ? (int)(CLAMP(busy / total, 0, 1) * 10000) / 100.0 : 0;
}

static bool read_last(History *history, Sample *last)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);

    if (history->samples->len > 0)
        *last = g_array_index(history->samples, Sample, history->samples->len - 1);
    return history->samples->len > 0;
}

static void append(History *history, const Sample *sample)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);

    if (history->samples->len == MAX_SAMPLES)
        g_array_remove_index(history->samples, 0);
    g_array_append_vals(history->samples, sample, 1);
}

/* Asking an idle guest would cost the host several times what the guest costs by itself. */
static bool repeat_if_quiet(History *history)
{
    SandboxActivity now = sandbox_activity(history->sandbox);
    Sample sample;

    if (now.sessions > 0 || history->is_sampling || !read_last(history, &sample) ||
        now.cpu_ms - sample.activity.cpu_ms >= QUIET_CPU_MS ||
        now.last_used_at != sample.activity.last_used_at ||
        now.generation != sample.activity.generation)
        return false;
    sample.time = now_ms();
    sample.cpu_percent = 0;
    sample.usage.cpu_total_ms += (uint64_t)SAMPLE_EVERY_MS * history->cpus;
    append(history, &sample);
    return true;
}

static bool find_baseline(History *history, Guest *guest, Sample *before)
{
    if (read_last(history, before))
        return true;
    if (!guest_usage(INTERNAL_CALLER(guest), &before->usage, NULL))
        return false;
    g_usleep(FIRST_SPAN_MS * 1000);
    return true;
}

/* Does nothing if the guest cannot be asked, or another thread is asking it. */
static void take_sample(History *history)
{
    g_autoptr(Guest) guest = sandbox_ref_guest(history->sandbox);
    Sample before, sample = {.activity = sandbox_activity(history->sandbox)};

    if (!guest || atomic_exchange(&history->is_sampling, true))
        return;
    if (find_baseline(history, guest, &before) &&
        guest_usage(INTERNAL_CALLER(guest), &sample.usage, NULL)) {
        sample.time = now_ms();
        sample.cpu_percent = cpu_percent(&before.usage, &sample.usage);
        /* The time that the guest took to answer does not count as activity. */
        sample.activity.cpu_ms = sandbox_activity(history->sandbox).cpu_ms;
        append(history, &sample);
    }
    history->is_sampling = false;
}

/* Without a guest to ask, the host measures the process. That never waits. */
static void measure_if_due(History *history)
{
    Sample before = {0}, sample = {.time = now_ms()};

    if (read_last(history, &before) && sample.time - before.time < SAMPLE_EVERY_MS)
        return;
    sample.activity = sandbox_activity(history->sandbox);
    sample.usage = (GuestUsage){
        .cpu_busy_ms = sample.activity.cpu_ms,
        .cpu_total_ms = sample.time - history->created_at,
        .memory_used = sandbox_memory_used(history->sandbox),
        .memory_total = history->memory_mb << 20,
    };
    sample.cpu_percent = cpu_percent(&before.usage, &sample.usage);
    if (sample.usage.memory_used > 0)
        append(history, &sample);
}

static bool has_guest(const History *history)
{
    return sandbox_facts(history->sandbox)->has_guest;
}

static GArray *copy_samples(History *history)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);

    return g_array_copy(history->samples);
}

GArray *samples_list(Sandbox *sandbox)
{
    History *history = sandbox_state(sandbox, &service);

    if (!has_guest(history))
        return samples_watch(sandbox);
    if (!read_last(history, &(Sample){0}))
        take_sample(history);
    return copy_samples(history);
}

GArray *samples_watch(Sandbox *sandbox)
{
    History *history = sandbox_state(sandbox, &service);

    history->watched_until = deadline_after(WATCH_MS);
    if (!has_guest(history))
        measure_if_due(history);
    return copy_samples(history);
}

static void run_sampler(void *argument, void *unused G_GNUC_UNUSED)
{
    g_autoptr(Sandbox) sandbox = argument;

    take_sample(sandbox_state(sandbox, &service));
}

static void tick_with_guest(History *history)
{
    bool is_wanted =
        *sandbox_facts(history->sandbox)->tenant || deadline_remaining(history->watched_until) > 0;
    bool is_due = is_wanted && deadline_remaining(history->next_at) == 0;
    g_autoptr(Guest) guest = is_due ? sandbox_ref_guest(history->sandbox) : NULL;

    if (!guest)
        return;
    history->next_at = deadline_after(SAMPLE_EVERY_MS);
    if (!repeat_if_quiet(history))
        g_thread_pool_push(history->samplers, sandbox_ref(history->sandbox), NULL);
}

static void tick(void *state)
{
    History *history = state;

    if (has_guest(history))
        tick_with_guest(history);
    else if (history->watched_until && deadline_remaining(history->watched_until) > 0)
        measure_if_due(history);
}

static void *open_sandbox(void *samplers, Sandbox *sandbox, const SandboxRow *row)
{
    History history = {
        .sandbox = sandbox,
        .samplers = samplers,
        .cpus = row->cpus,
        .memory_mb = row->memory_mb,
        .created_at = row->created_at,
        .next_at = deadline_after(SAMPLE_EVERY_MS + row->created_at % SPREAD_MS),
        .samples = g_array_new(FALSE, FALSE, sizeof(Sample)),
    };

    return g_memdup2(&history, sizeof history);
}

static void close_sandbox(void *state)
{
    g_autofree History *history = state;

    g_array_unref(history->samples);
    g_mutex_clear(&history->lock);
}

static const Service service = {
    .serves_engines = true,
    .open = open_sandbox,
    .close = close_sandbox,
    .tick = tick,
};

void sample_service_add(Sandboxes *sandboxes)
{
    sandboxes_add_service(sandboxes, &service,
                          g_thread_pool_new(run_sampler, NULL, -1, FALSE, NULL));
}
