#include "cli/table.h"

#include "cli/display.h"
#include "common/quantity.h"

#include <stdio.h>

enum {
    GUTTER = 2,
    SHORT_ID_LENGTH = 12,
    /* A longer cell shifts the rest of its own row, and does not widen all the others. */
    WIDEST_COLUMN = 64,
};

size_t list_length(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

char *cell_text(json_object *row, const char *member)
{
    return g_strdup(json_object_get_string(json_object_object_get(row, member)));
}

char *cell_short_id(json_object *row, const char *member)
{
    return g_strndup(message_string(row, member, NULL), SHORT_ID_LENGTH);
}

char *cell_bytes(json_object *row, const char *member)
{
    int64_t bytes = message_int(row, member, -1);

    return bytes < 0 ? NULL : quantity_format_size(bytes);
}

char *cell_megabytes(json_object *row, const char *member)
{
    int64_t megabytes = message_int(row, member, -1);

    return megabytes < 0 ? NULL : quantity_format_size(megabytes << 20);
}

/* DIRECTION is 1 for a future time and -1 for a past one. The result has at most two units. */
static char *time_from_now(const char *timestamp, int direction)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(timestamp, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();

    if (!time)
        return NULL;

    GTimeSpan span = direction * g_date_time_difference(time, now);
    GTimeSpan step = span >= G_TIME_SPAN_DAY    ? G_TIME_SPAN_HOUR
                     : span >= G_TIME_SPAN_HOUR ? G_TIME_SPAN_MINUTE
                                                : G_TIME_SPAN_SECOND;
    return quantity_format_duration((span - span % step) / G_TIME_SPAN_MILLISECOND);
}

char *cell_time_since(json_object *row, const char *member)
{
    return time_from_now(message_string(row, member, ""), -1);
}

char *cell_time_until(json_object *row, const char *member)
{
    return time_from_now(message_string(row, member, ""), 1);
}

static int width_on_screen(const char *text)
{
    int width = 0;

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);

        width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
    }
    return width;
}

/* Every cell as it is to be shown, row by row, with the titles first. */
static GPtrArray *make_cells(const Column *columns, json_object *rows)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);

    for (const Column *column = columns; column->title; column++)
        g_ptr_array_add(cells, g_strdup(column->title));
    for (size_t i = 0; i < list_length(rows); i++) {
        for (const Column *column = columns; column->title; column++) {
            g_autofree char *text =
                column->cell(json_object_array_get_idx(rows, i), column->member);

            g_ptr_array_add(cells, display_escape(text ?: "-"));
        }
    }
    return cells;
}

void table_print(const Column *columns, json_object *rows)
{
    g_autoptr(GPtrArray) cells = make_cells(columns, rows);
    size_t count = cells->len / (list_length(rows) + 1);
    g_autofree int *widths = g_new0(int, count);

    for (size_t i = 0; i < cells->len; i++) {
        int width = width_on_screen(cells->pdata[i]);

        widths[i % count] = CLAMP(width, widths[i % count], WIDEST_COLUMN);
    }
    for (size_t i = 0; i < cells->len; i++) {
        const char *text = cells->pdata[i];
        int padding = widths[i % count] - width_on_screen(text);

        if (i % count == count - 1)
            puts(text);
        else
            printf("%s%*s", text, MAX(padding, 0) + GUTTER, "");
    }
}
