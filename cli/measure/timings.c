#include "cli/measure/timings.h"

#include "cli/table.h"

typedef struct {
    Path path;
    GArray *times;
} Timing;

struct Timings {
    GArray *all;
};

static void timing_clear(void *timing)
{
    g_array_unref(((Timing *)timing)->times);
}

Timings *timings_new(void)
{
    Timings *timings = g_new(Timings, 1);

    timings->all = g_array_new(FALSE, FALSE, sizeof(Timing));
    g_array_set_clear_func(timings->all, timing_clear);
    return timings;
}

void timings_free(Timings *timings)
{
    g_array_unref(timings->all);
    g_free(timings);
}

static GArray *times_of(Timings *timings, Path path)
{
    for (guint i = 0; i < timings->all->len; i++) {
        const Timing *timing = &g_array_index(timings->all, Timing, i);

        if (g_str_equal(timing->path.name, path.name) && timing->path.pool == path.pool)
            return timing->times;
    }

    Timing added = {path, g_array_new(FALSE, FALSE, sizeof(int64_t))};
    g_array_append_val(timings->all, added);
    return added.times;
}

void timings_add(Timings *timings, Path path, int64_t microseconds)
{
    g_array_append_val(times_of(timings, path), microseconds);
}

static int compare_times(const void *one, const void *other)
{
    int64_t first = *(const int64_t *)one, second = *(const int64_t *)other;

    return (first > second) - (first < second);
}

/* Uses the nearest rank among the sorted times, so the p99 of a rate is a slow one too. */
static json_object *percentile(const Timing *timing, unsigned percent)
{
    size_t rank = ((size_t)percent * timing->times->len + 99) / 100;
    double seconds = MAX(1, g_array_index(timing->times, int64_t, rank - 1)) / 1e6;
    double value = timing->path.bytes ? timing->path.bytes / 1048576.0 / seconds : seconds * 1000;
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    return json_object_new_double_s(value, g_ascii_formatd(text, sizeof text, "%.2f", value));
}

json_object *timings_describe(Timings *timings)
{
    json_object *list = json_object_new_array();

    for (guint i = 0; i < timings->all->len; i++) {
        const Timing *timing = &g_array_index(timings->all, Timing, i);
        json_object *row = json_object_new_object();

        g_array_sort(timing->times, compare_times);
        message_set_string(row, "name", timing->path.name);
        if (timing->path.pool != POOL_NOT_ASKED)
            message_set_bool(row, "from_pool", timing->path.pool == POOL_HIT);
        message_set_string(row, "unit", timing->path.bytes ? "MB/s" : "ms");
        message_set_int(row, "rounds", timing->times->len);
        json_object_object_add(row, "p50", percentile(timing, 50));
        json_object_object_add(row, "p95", percentile(timing, 95));
        json_object_object_add(row, "p99", percentile(timing, 99));
        json_object_array_add(list, row);
    }
    return list;
}

static char *cell_path(json_object *row, const char *member)
{
    const char *pool =
        message_bool(row, "from_pool", false) ? " (from the pool)" : " (not from the pool)";

    return g_strconcat(message_string(row, member, ""),
                       json_object_object_get(row, "from_pool") ? pool : "", NULL);
}

void timings_print(json_object *described)
{
    static const Column columns[] = {
        {"PATH", "name", cell_path},
        {"P50", "p50", cell_text},
        {"P95", "p95", cell_text},
        {"P99", "p99", cell_text},
        {"UNIT", "unit", cell_text},
        {"ROUNDS", "rounds", cell_text},
        {0},
    };

    table_print(columns, described);
}
