/* What tenants and sandboxes have used, and its cost. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "common/errors.h"

#include <stdio.h>

static const Option grouping_options[] = {
    {"by", 0, "WHAT", read_text, "by", "a row for each tenant (default), sandbox or task"},
    {"per", 0, "PERIOD", read_text, "per", "and for each hour, day or month"},
    {0},
};

static const Option csv_options[] = {
    {"csv", 0, NULL, read_flag, "csv", "print CSV"},
    {0},
};

static char *format_decimal(json_object *row, const char *member, int places)
{
    json_object *value = json_object_object_get(row, member);

    return value ? g_strdup_printf("%.*f", places, json_object_get_double(value)) : NULL;
}

static char *cell_amount(json_object *row, const char *member)
{
    return format_decimal(row, member, 1);
}

static char *cell_milliseconds(json_object *row, const char *member)
{
    return format_decimal(row, member, 3);
}

static char *cell_cost(json_object *row, const char *member)
{
    return format_decimal(row, member, 4);
}

/* CSV output has all columns, named after their members. Add new columns at the end. */
static const Column columns[] = {
    {"PERIOD", "period", cell_text},
    {"TENANT", "tenant", cell_text},
    {"SANDBOX", "sandbox", cell_short_id},
    {"NAME", "name", cell_text},
    {"TEMPLATE", "template", cell_text},
    {"TASK", "task", cell_text},
    {"ALIVE-S", "alive_seconds", cell_amount},
    {"VCPU-S", "vcpu_seconds", cell_amount},
    {"GB-S", "memory_gb_seconds", cell_amount},
    {"CPU-S", "cpu_seconds", cell_milliseconds},
    {"STORED-GB-S", "stored_gb_seconds", cell_amount},
    {"STORED", "stored_bytes", cell_bytes},
    {"SENT", "sent_bytes", cell_bytes},
    {"BY-LIFETIME", "cost_by_lifetime", cell_cost},
    {"BY-ACTIVE-CPU", "cost_by_active_cpu", cell_cost},
    {"CURRENCY", "currency", cell_text},
};

static bool any_has(json_object *rows, const char *member)
{
    for (size_t i = 0; i < list_length(rows); i++)
        if (json_object_object_get(json_object_array_get_idx(rows, i), member))
            return true;
    return false;
}

static void print_table(json_object *rows)
{
    Column shown[G_N_ELEMENTS(columns) + 1] = {0};
    size_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (any_has(rows, columns[i].member))
            shown[count++] = columns[i];
    if (count > 0)
        table_print(shown, rows);
    else
        display_notice("nothing was used in that time");
}

/* An apostrophe keeps a spreadsheet from treating what follows as a formula. Some spreadsheets
 * split at ';'. */
static void print_csv_text(const char *text)
{
    g_autoptr(GRegex) formula = g_regex_new("(^|;)(?=[\\s\"]*[-=+@])", 0, 0, NULL);
    g_autofree char *plain = display_escape(text);
    g_autofree char *inert = g_regex_replace(formula, plain, -1, 0, "\\1'", 0, NULL);
    g_autoptr(GString) quoted = g_string_new(inert);

    g_string_replace(quoted, "\"", "\"\"", 0);
    printf("\"%s\"", quoted->str);
}

static void print_csv(json_object *rows)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        printf("%s%c", columns[i].member, i + 1 < G_N_ELEMENTS(columns) ? ',' : '\n');
    for (size_t row = 0; row < list_length(rows); row++) {
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
            json_object *value =
                json_object_object_get(json_object_array_get_idx(rows, row), columns[i].member);

            if (json_object_is_type(value, json_type_string))
                print_csv_text(json_object_get_string(value));
            else if (value)
                fputs(json_object_get_string(value), stdout);
            putchar(i + 1 < G_N_ELEMENTS(columns) ? ',' : '\n');
        }
    }
}

static bool show_usage(Invocation *invocation, GError **error)
{
    Request request = subject_request(invocation, "usage", grouping_options);

    if (command_flag(invocation, "json") && command_flag(invocation, "csv"))
        return fail(error, ERROR_INVALID, "choose one of --json and --csv");
    if (command_flag(invocation, "json"))
        return command_show(invocation, &request, error);

    auto_json json_object *rows = client_ask(invocation->client, &request, error);
    if (rows)
        (command_flag(invocation, "csv") ? print_csv : print_table)(rows);
    return rows != NULL;
}

const Command usage_commands[] = {
    {
        .name = "usage",
        .usage = "[OPTIONS] [ID]",
        .summary = "show what was used, and what it cost",
        .details =
            "Without --since, it shows this month, or all of a sandbox. --task is a filter here.",
        .options = {subject_options, grouping_options, listing_options, csv_options},
        .max_arguments = 1,
        .run = show_usage,
    },
    {0},
};
