#include "daemon/sandbox/samples.h"

#include "daemon/sandbox/private.h"

enum {
    /* What a first sample's share of the processors is measured over. */
    FIRST_SPAN_MS = 100,
    /* An idle guest takes about a minute to use this much of the host's CPU. */
    QUIET_CPU_MS = 10,
    WATCH_MS = 10 * 60 * 1000,
};

/* A guest may claim any numbers. */
static double cpu_percent(const GuestUsage *before, const GuestUsage *after)
{
    double busy = (double)after->cpu_busy_ms - (double)before->cpu_busy_ms;
    double total = (double)after->cpu_total_ms - (double)before->cpu_total_ms;

    return total > 0 ? (int)(CLAMP(busy / total, 0, 1) * 10000) / 100.0 : 0;
}

static bool find_baseline(Sandbox *sandbox, Caller caller, GuestUsage *before)
{
    g_mutex_lock(&sandbox->lock);
    guint count = sandbox->samples->len;
    if (count > 0)
        *before = g_array_index(sandbox->samples, Sample, count - 1).usage;
    g_mutex_unlock(&sandbox->lock);

    if (count > 0)
        return true;
    if (!guest_usage(caller, before, NULL))
        return false;
    g_usleep(FIRST_SPAN_MS * 1000);
    return true;
}

/* These three need the lock. */
static Activity activity_of(const Sandbox *sandbox)
{
    return (Activity){sandbox_cpu_used(sandbox), sandbox->last_visit, sandbox->generation};
}

static void append(Sandbox *sandbox, const Sample *sample)
{
    if (sandbox->samples->len == MAX_SAMPLES)
        g_array_remove_index(sandbox->samples, 0);
    g_array_append_vals(sandbox->samples, sample, 1);
}

/* Asking an idle guest would cost the host several times what the guest costs by itself. */
static bool repeat_if_quiet(Sandbox *sandbox)
{
    if (sandbox->samples->len == 0 || sandbox->visitors > 0 || sandbox->sampling)
        return false;

    Sample sample = g_array_index(sandbox->samples, Sample, sandbox->samples->len - 1);
    Activity then = sample.activity, now = activity_of(sandbox);
    if (now.cpu_ms - then.cpu_ms >= QUIET_CPU_MS || now.last_visit != then.last_visit ||
        now.generation != then.generation)
        return false;

    sample.time = now_ms();
    sample.cpu_percent = 0;
    sample.usage.cpu_total_ms += (uint64_t)SAMPLE_EVERY_MS * sandbox->row->cpus;
    append(sandbox, &sample);
    return true;
}

/* Returns the guest, unless it cannot be asked or another thread is asking it. */
static Guest *begin_sampling(Sandbox *sandbox, Activity *activity)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    if (sandbox->sampling || sandbox->turn_taken || !sandbox->instance.guest)
        return NULL;
    sandbox->sampling = true;
    *activity = activity_of(sandbox);
    return guest_ref(sandbox->instance.guest);
}

static void take_sample(Sandbox *sandbox)
{
    Sample sample;
    g_autoptr(Guest) guest = begin_sampling(sandbox, &sample.activity);
    Caller caller = INTERNAL_CALLER(guest);
    GuestUsage before;

    if (!guest)
        return;

    bool answered =
        find_baseline(sandbox, caller, &before) && guest_usage(caller, &sample.usage, NULL);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    sandbox->sampling = false;
    if (!answered)
        return;
    sample.time = now_ms();
    sample.cpu_percent = cpu_percent(&before, &sample.usage);
    sample.activity.cpu_ms = sandbox_cpu_used(sandbox); /* answering is no activity */
    append(sandbox, &sample);
}

static GArray *copy_samples(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return g_array_copy(sandbox->samples);
}

GArray *samples_list(Sandbox *sandbox)
{
    g_autoptr(GArray) samples = copy_samples(sandbox);

    if (samples->len > 0)
        return g_steal_pointer(&samples);
    take_sample(sandbox);
    return copy_samples(sandbox);
}

GArray *samples_watch(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    sandbox->watched_until = deadline_after(WATCH_MS);
    return g_array_copy(sandbox->samples);
}

static void sample_and_release(void *argument, void *unused G_GNUC_UNUSED)
{
    g_autoptr(Sandbox) sandbox = argument;

    take_sample(sandbox);
}

GThreadPool *samplers_new(void)
{
    return g_thread_pool_new(sample_and_release, NULL, -1, FALSE, NULL);
}

void samplers_look_at(GThreadPool *samplers, Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    bool is_wanted = *sandbox->row->tenant || deadline_remaining(sandbox->watched_until) > 0;

    if (!is_wanted || !sandbox->instance.guest || deadline_remaining(sandbox->next_sample) > 0)
        return;
    sandbox->next_sample = deadline_after(SAMPLE_EVERY_MS);
    if (!repeat_if_quiet(sandbox))
        g_thread_pool_push(samplers, sandbox_ref(sandbox), NULL);
}
