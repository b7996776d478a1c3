/*
 * The host's memory, when it runs short: see margin.h. The tenant who uses most has its largest
 * sandbox paused, and so on until enough would be free. A pause takes time, so meanwhile the
 * sandboxes that go on growing past their tenant's share are paused too.
 */
#include "daemon/sandbox/margin.h"
#include "daemon/sandbox/private.h"

enum {
    TICK_MS = 100,
    /* The widest margin is the memory divided by this. */
    MARGIN_DIVISOR = 20,
    EXIT_TIMEOUT_MS = 5000,
};

/* A running sandbox, at one look. */
typedef struct {
    Sandbox *sandbox;
    Instance *instance;
    HostUse *tenant;
    int64_t bytes;
    bool is_chosen;
} Consumer;

static void consumer_clear(void *argument)
{
    Consumer *consumer = argument;

    sandbox_unref(consumer->sandbox);
    instance_unref(consumer->instance);
}

static Supply read_supply(Sandboxes *sandboxes)
{
    const AdmissionLimits *limits = &sandboxes->options.limits;
    MemorySupply memory = host_memory_supply(limits->memory_cgroup);
    int64_t reserve = limits->min_free_memory;

    return (Supply){memory.available - reserve, reserve ? memory.total / MARGIN_DIVISOR : 0,
                    sandboxes->pressure.largest.memory};
}

static bool is_low(Supply supply)
{
    return supply.spare < 2 * supply.widest;
}

/* Below the reserve it is admission that refuses, and not for anything that this tenant did. */
bool sandboxes_check_memory_share(Sandboxes *sandboxes, const char *tenant, int64_t needed,
                                  GError **error)
{
    /* Most starts need not read the kernel's reports a second time. */
    if (needed == 0 && sandboxes->pressure.largest.memory == 0)
        return true;

    Supply supply = read_supply(sandboxes);
    int64_t used = sandboxes_tenant_state(sandboxes, tenant)->use.memory;

    return supply.spare < 0 || margin_room(supply, used + needed) >= needed ||
           fail(error, ERROR_HOST_FULL,
                "the host's memory is running short, and the tenant would pass its share: pause or "
                "remove other sandboxes%s",
                needed ? ", or boot this one from its disk (--cold)" : "");
}

bool sandboxes_check_memory_with(Sandboxes *sandboxes, const char *tenant, int64_t taken,
                                 GError **error)
{
    int64_t used = sandboxes_tenant_state(sandboxes, tenant)->use.memory + taken;

    return margin_room(read_supply(sandboxes), used) >= 0 ||
           fail(error, ERROR_HOST_FULL,
                "the host's memory is running short, and the tenant has used its share");
}

static GArray *list_consumers(Sandboxes *sandboxes, bool measures)
{
    g_autoptr(GPtrArray) running = sandboxes_running(sandboxes);
    GArray *consumers = g_array_new(FALSE, FALSE, sizeof(Consumer));

    g_array_set_clear_func(consumers, consumer_clear);
    for (guint i = 0; i < running->len; i++) {
        Sandbox *sandbox = running->pdata[i];
        Instance *instance = sandbox_ref_instance(sandbox);

        if (instance)
            g_array_append_vals(
                consumers,
                &(Consumer){sandbox_ref(sandbox), instance,
                            &sandboxes_tenant_state(sandboxes, sandbox->facts.tenant)->use,
                            measures ? instance_usage(instance, USAGE_MEMORY) : 0, false},
                1);
    }
    return consumers;
}

static int64_t total_of(GHashTable *totals, const HostUse *tenant)
{
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(totals, tenant));
}

/* By tenant, of those that are not chosen. */
static GHashTable *add_up(const GArray *consumers)
{
    GHashTable *totals = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < consumers->len; i++) {
        const Consumer *consumer = &g_array_index(consumers, Consumer, i);

        if (!consumer->is_chosen)
            g_hash_table_insert(
                totals, consumer->tenant,
                GSIZE_TO_POINTER(total_of(totals, consumer->tenant) + consumer->bytes));
    }
    return totals;
}

/* The largest that is left of the tenant who uses most, and in *USED how much that is. */
static Consumer *find_next(GArray *consumers, int64_t *used)
{
    g_autoptr(GHashTable) totals = add_up(consumers);
    Consumer *next = NULL;

    *used = 0;
    for (guint i = 0; i < consumers->len; i++) {
        Consumer *consumer = &g_array_index(consumers, Consumer, i);
        int64_t total = total_of(totals, consumer->tenant);

        if (!consumer->is_chosen &&
            (total > *used || (next && total == *used && consumer->bytes > next->bytes))) {
            next = consumer;
            *used = total;
        }
    }
    return next;
}

/* One that is being paused is chosen again at each look, so no other is paused in its place. */
static void choose(GArray *consumers, Supply supply)
{
    for (Consumer *next; (next = find_next(consumers, &supply.largest)) &&
                         margin_room(supply, supply.largest) < 0;) {
        next->is_chosen = true;
        supply.spare += next->bytes;
    }
}

/* Returns the largest. A tenant that was among the EARLIER may have nothing running any more. */
static int64_t publish_totals(const GArray *consumers, const GArray *earlier)
{
    g_autoptr(GHashTable) totals = add_up(consumers);
    const GArray *lists[] = {earlier, consumers};
    int64_t largest = 0;

    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; i < lists[list]->len; i++) {
            HostUse *tenant = g_array_index(lists[list], Consumer, i).tenant;

            tenant->memory = total_of(totals, tenant);
            largest = MAX(largest, tenant->memory);
        }
    }
    return largest;
}

static void enforce(const GArray *consumers, Supply supply)
{
    for (guint i = 0; i < consumers->len; i++) {
        const Consumer *consumer = &g_array_index(consumers, Consumer, i);
        LimitReport report = {
            .is_reached = margin_room(supply, consumer->tenant->memory) < 0,
            .is_chosen = consumer->is_chosen,
            .size = consumer->bytes,
            .grace = supply.widest / 4,
        };

        sandbox_enforce(consumer->sandbox, LIMIT_HOST_MEMORY, report);
    }
}

/* A sandbox that has just been paused or removed is no consumer, but its memory is not free yet. */
static void await_exits(const GArray *earlier)
{
    Deadline deadline = deadline_after(EXIT_TIMEOUT_MS);

    for (guint i = 0; i < earlier->len; i++) {
        const Consumer *consumer = &g_array_index(earlier, Consumer, i);
        g_autoptr(Instance) present = sandbox_ref_instance(consumer->sandbox);

        if (present != consumer->instance)
            consumer->instance->runtime->await_exit(consumer->instance, deadline);
    }
}

/* Returns the consumers while memory is low, and else none. */
static GArray *look(Sandboxes *sandboxes, const GArray *earlier, bool low)
{
    GArray *consumers = list_consumers(sandboxes, low);

    await_exits(earlier);

    Supply supply = read_supply(sandboxes);
    sandboxes->pressure.largest.memory = supply.largest = publish_totals(consumers, earlier);
    choose(consumers, supply);
    enforce(consumers, supply);
    if (!low)
        g_array_set_size(consumers, 0);
    return consumers;
}

static void *watch(void *argument)
{
    Sandboxes *sandboxes = argument;
    GArray *earlier = g_array_new(FALSE, FALSE, sizeof(Consumer));

    for (;; g_usleep(TICK_MS * 1000)) {
        bool low = is_low(read_supply(sandboxes));

        if (!low)
            admission_note_plenty(sandboxes->admission);
        if (low || earlier->len > 0) {
            GArray *consumers = look(sandboxes, earlier, low);

            g_array_unref(earlier);
            earlier = consumers;
        }
    }
    return NULL;
}

void sandboxes_watch_memory(Sandboxes *sandboxes)
{
    g_thread_unref(g_thread_new("memory", watch, sandboxes));
}
