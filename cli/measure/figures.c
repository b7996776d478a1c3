#include "cli/measure/figures.h"

#include "cli/table.h"

typedef struct {
    Path path;
    GArray *times;
} Figure;

struct Figures {
    GArray *all;
};

static void figure_clear(void *figure)
{
    g_array_unref(((Figure *)figure)->times);
}

Figures *figures_new(void)
{
    Figures *figures = g_new(Figures, 1);

    figures->all = g_array_new(FALSE, FALSE, sizeof(Figure));
    g_array_set_clear_func(figures->all, figure_clear);
    return figures;
}

void figures_free(Figures *figures)
{
    g_array_unref(figures->all);
    g_free(figures);
}

static GArray *times_of(Figures *figures, Path path)
{
    for (guint i = 0; i < figures->all->len; i++) {
        const Figure *figure = &g_array_index(figures->all, Figure, i);

        if (g_str_equal(figure->path.name, path.name) && figure->path.pool == path.pool)
            return figure->times;
    }

    Figure added = {path, g_array_new(FALSE, FALSE, sizeof(int64_t))};
    g_array_append_val(figures->all, added);
    return added.times;
}

void figures_add(Figures *figures, Path path, int64_t microseconds)
{
    g_array_append_val(times_of(figures, path), microseconds);
}

static int compare_times(const void *one, const void *other)
{
    int64_t first = *(const int64_t *)one, second = *(const int64_t *)other;

    return (first > second) - (first < second);
}

/* By nearest rank among the sorted times, so a rate's p99 is a slow one too. */
static json_object *percentile(const Figure *figure, unsigned percent)
{
    size_t rank = ((size_t)percent * figure->times->len + 99) / 100;
    double seconds = MAX(1, g_array_index(figure->times, int64_t, rank - 1)) / 1e6;
    double value = figure->path.bytes ? figure->path.bytes / 1048576.0 / seconds : seconds * 1000;
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    return json_object_new_double_s(value, g_ascii_formatd(text, sizeof text, "%.2f", value));
}

json_object *figures_describe(Figures *figures)
{
    json_object *list = json_object_new_array();

    for (guint i = 0; i < figures->all->len; i++) {
        const Figure *figure = &g_array_index(figures->all, Figure, i);
        json_object *row = json_object_new_object();

        g_array_sort(figure->times, compare_times);
        message_set_string(row, "name", figure->path.name);
        if (figure->path.pool != POOL_NOT_ASKED)
            message_set_bool(row, "from_pool", figure->path.pool == POOL_HIT);
        message_set_string(row, "unit", figure->path.bytes ? "MB/s" : "ms");
        message_set_int(row, "rounds", figure->times->len);
        json_object_object_add(row, "p50", percentile(figure, 50));
        json_object_object_add(row, "p95", percentile(figure, 95));
        json_object_object_add(row, "p99", percentile(figure, 99));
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

void figures_print(json_object *described)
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
