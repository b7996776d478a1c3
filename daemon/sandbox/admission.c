#include "daemon/sandbox/admission.h"

#include "common/quantity.h"

enum {
    /* For each start that may be under way. A longer queue would outlast its callers' time-outs. */
    QUEUE_DEPTH = 32,
    PLENTY_LASTS_MS = 300,
};

typedef struct {
    Load load;
    uint64_t queued, served; /* how many starts have joined its queue, and have ended */
    ReplyBudget budget;
} Account;

struct Admission {
    const AdmissionLimits *limits;
    Tenants *tenants;
    Runtime *guestless;
    uint64_t starts_at_once; /* for each tenant */
    _Atomic Deadline plenty_until;

    GMutex lock;
    GCond start_ended;
    bool closed;
    Load total;
    GHashTable *accounts; /* by tenant; one that is made stays */
};

struct Reservation {
    Admission *admission;
    Account *account;
    Load load;
    bool starting, kept;
};

Admission *admission_new(const AdmissionLimits *limits, Tenants *tenants)
{
    Admission admission = {
        .limits = limits,
        .tenants = tenants,
        .starts_at_once = g_get_num_processors() + 1,
        .accounts = g_hash_table_new(g_str_hash, g_str_equal),
    };

    return g_memdup2(&admission, sizeof admission);
}

void admission_set_guestless_runtime(Admission *admission, Runtime *runtime)
{
    admission->guestless = runtime;
}

void admission_set_closed(Admission *admission, bool closed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    admission->closed = closed;
}

bool admission_is_closed(Admission *admission)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    return admission->closed;
}

static bool check_free(const char *what, int64_t free, int64_t least, GError **error)
{
    if (free >= least)
        return true;

    g_autofree char *free_text = quantity_format_size(free);
    g_autofree char *least_text = quantity_format_size(least);
    return fail(error, ERROR_HOST_FULL, "the host is full: %s of %s is free, and min-free-%s is %s",
                free_text, what, what, least_text);
}

static bool check_disk(const AdmissionLimits *limits, GError **error)
{
    return check_free("disk", host_free_disk(limits->state_dir), limits->min_free_disk, error);
}

bool admission_check_host(const Admission *admission, GError **error)
{
    const AdmissionLimits *limits = admission->limits;
    int64_t memory = host_memory_supply(limits->memory_cgroup).available;

    return check_free("memory", memory, limits->min_free_memory, error) &&
           check_disk(limits, error);
}

void admission_note_plenty(Admission *admission)
{
    admission->plenty_until = deadline_after(PLENTY_LASTS_MS);
}

bool admission_has_plenty(const Admission *admission)
{
    return deadline_remaining(admission->plenty_until) > 0;
}

static Account *account_of(Admission *admission, const char *tenant)
{
    if (!g_hash_table_contains(admission->accounts, tenant))
        g_hash_table_insert(admission->accounts, g_strdup(tenant), g_new0(Account, 1));
    return g_hash_table_lookup(admission->accounts, tenant);
}

static Load load_of(const SandboxRow *row, int64_t count)
{
    int64_t guestless = row->runtime ? count : 0;

    return (Load){count, count * row->cpus, count * row->memory_mb, guestless,
                  guestless * row->memory_mb};
}

static void charge(Admission *admission, Account *account, Load load, int sign)
{
    Load *sums[] = {&admission->total, &account->load};

    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
        sums[i]->sandboxes += sign * load.sandboxes;
        sums[i]->cpus += sign * load.cpus;
        sums[i]->memory_mb += sign * load.memory_mb;
        sums[i]->guestless += sign * load.guestless;
        sums[i]->guestless_memory_mb += sign * load.guestless_memory_mb;
    }
}

typedef struct {
    const char *what;
    int64_t held, asked, quota;
} Claim;

static bool fail_quota(GError **error, ErrorKind kind, const Claim *claim)
{
    return fail(error, kind, "the tenant's quota is %ld %s: it has %ld, and asked for %ld more",
                claim->quota, claim->what, claim->held, claim->asked);
}

/* A request that could never fit gets that error, and not one that says to wait. */
static bool check_quotas(Load held, Load asked, const Quotas *quotas, GError **error)
{
    const Claim claims[] = {
        {"running sandboxes", held.sandboxes, asked.sandboxes, quotas->sandboxes ?: INT64_MAX},
        {"vCPUs", held.cpus, asked.cpus, quotas->cpus ?: INT64_MAX},
        {"MB of memory", held.memory_mb, asked.memory_mb, quotas->memory_mb ?: INT64_MAX},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        if (claims[i].asked > claims[i].quota)
            return fail_quota(error, ERROR_QUOTA, &claims[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        if (claims[i].held + claims[i].asked > claims[i].quota)
            return fail_quota(error, ERROR_QUOTA_IN_USE, &claims[i]);
    return true;
}

/* The messages reach tenants, so they do not say what others hold. */
static bool check_capacity(const Admission *admission, Load asked, GError **error)
{
    const AdmissionLimits *limits = admission->limits;
    const Load *total = &admission->total;
    int64_t max_memory_mb = limits->max_memory >> 20;
    bool could_fit = asked.sandboxes <= limits->max_sandboxes && asked.memory_mb <= max_memory_mb;
    ErrorKind kind = could_fit ? ERROR_HOST_FULL : ERROR_HOST_TOO_SMALL;

    if (admission->closed)
        return fail(error, ERROR_HOST_FULL, "the host is being drained, and starts no sandbox");
    if (asked.guestless)
        return admission->guestless->check_capacity(admission->guestless, total->guestless, error);
    if (total->sandboxes - total->guestless + asked.sandboxes > limits->max_sandboxes)
        return fail(error, kind, "the host is full: %ld more would pass its max-sandboxes of %ld",
                    asked.sandboxes, limits->max_sandboxes);
    if (total->memory_mb - total->guestless_memory_mb + asked.memory_mb > max_memory_mb)
        return fail(error, kind,
                    "the host is full: %ld MB more would pass its max-memory of %ld MB",
                    asked.memory_mb, max_memory_mb);
    return true;
}

bool admission_check_ready(Admission *admission, int64_t memory_mb, GError **error)
{
    if (!admission_check_host(admission, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    return check_capacity(admission, (Load){1, 1, .memory_mb = memory_mb}, error);
}

static bool check_size(const SandboxRow *row, GError **error)
{
    return host_can_map(row->memory_mb << 20) ||
           fail(error, ERROR_HOST_TOO_SMALL,
                "the host is too small for a sandbox of %ld MB: it has less memory than that",
                row->memory_mb);
}

static bool check_host_for(const Admission *admission, const SandboxRow *row, GError **error)
{
    if (row->runtime && admission_has_plenty(admission))
        return check_disk(admission->limits, error);
    return admission_check_host(admission, error) && check_size(row, error);
}

Reservation *admission_reserve(Admission *admission, const SandboxRow *row, int64_t count,
                               GError **error)
{
    Quotas quotas = tenants_quotas(admission->tenants, row->tenant);
    Reservation reservation = {.admission = admission, .load = load_of(row, count)};

    if (!check_host_for(admission, row, error))
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    reservation.account = account_of(admission, row->tenant);
    if ((row->runtime && !admission->guestless->check_grant(
                             row->tenant, &quotas, reservation.account->load.guestless, error)) ||
        !check_quotas(reservation.account->load, reservation.load, &quotas, error) ||
        !check_capacity(admission, reservation.load, error))
        return NULL;
    charge(admission, reservation.account, reservation.load, 1);
    return g_memdup2(&reservation, sizeof reservation);
}

bool reservation_check_queue(const Reservation *reservation, GError **error)
{
    Admission *admission = reservation->admission;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    uint64_t length = reservation->account->queued - reservation->account->served;
    return length < QUEUE_DEPTH * admission->starts_at_once ||
           fail(error, ERROR_RATE_LIMITED, "%lu sandboxes are waiting to start already", length);
}

void reservation_await_start(Reservation *reservation)
{
    Admission *admission = reservation->admission;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    uint64_t place = reservation->account->queued++;
    while (place >= reservation->account->served + admission->starts_at_once)
        g_cond_wait(&admission->start_ended, &admission->lock);
    reservation->starting = true;
}

void reservation_keep(Reservation *reservation)
{
    reservation->kept = true;
}

void reservation_free(Reservation *reservation)
{
    Admission *admission = reservation->admission;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    if (!reservation->kept)
        charge(admission, reservation->account, reservation->load, -1);
    reservation->account->served += reservation->starting;
    g_cond_broadcast(&admission->start_ended);
    g_free(reservation);
}

void admission_adopt(Admission *admission, const SandboxRow *row)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    charge(admission, account_of(admission, row->tenant), load_of(row, 1), 1);
}

void admission_release(Admission *admission, const SandboxRow *row)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    charge(admission, account_of(admission, row->tenant), load_of(row, 1), -1);
}

ReplyBudget *admission_budget(Admission *admission, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    return &account_of(admission, tenant)->budget;
}

Load admission_load(Admission *admission, const char *scope)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&admission->lock);
    return scope ? account_of(admission, scope)->load : admission->total;
}
