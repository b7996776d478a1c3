#include "common/quantity.h"

#include "common/errors.h"

#include <string.h>

/* Up to here a double holds every whole number. */
#define LARGEST_QUANTITY 0x1p53

/* A table of units is sorted from the largest down, and ends in a zeroed entry. A unit's first name
 * is the one that is printed. */
typedef struct {
    int64_t worth;
    const char *names[6];
} Unit;

static const Unit size_units[] = {
    {1LL << 40, {"TB", "T", "TiB", "Ti", "terabyte", "terabytes"}},
    {1LL << 30, {"GB", "G", "GiB", "Gi", "gigabyte", "gigabytes"}},
    {1LL << 20, {"MB", "M", "MiB", "Mi", "megabyte", "megabytes"}},
    {1LL << 10, {"KB", "K", "KiB", "Ki", "kilobyte", "kilobytes"}},
    {1, {"B", "byte", "bytes"}},
    {0},
};

static const Unit time_units[] = {
    {24 * 60 * 60 * 1000, {"d", "day", "days"}},
    {60 * 60 * 1000, {"h", "hr", "hrs", "hour", "hours"}},
    {60 * 1000, {"m", "min", "mins", "minute", "minutes"}},
    {1000, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
    {0},
};

static const char *skip_spaces(const char *text)
{
    while (g_ascii_isspace(*text))
        text++;
    return text;
}

/* Digits with at most one point. strtod() alone would also take signs, exponents and "nan". */
static bool take_number(const char **cursor, double *number)
{
    const char *start = skip_spaces(*cursor);
    g_autofree char *digits = g_strndup(start, strspn(start, "0123456789."));
    char *end;

    *number = g_ascii_strtod(digits, &end);
    *cursor = skip_spaces(start + (end - digits));
    return end != digits && *end == '\0';
}

static const Unit *take_unit(const char **cursor, const Unit *units)
{
    const char *start = *cursor;
    size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z);

    *cursor = skip_spaces(start + length);
    for (const Unit *unit = units; unit->worth; unit++)
        for (size_t i = 0; i < G_N_ELEMENTS(unit->names) && unit->names[i]; i++)
            if (strlen(unit->names[i]) == length &&
                g_ascii_strncasecmp(unit->names[i], start, length) == 0)
                return unit;
    return NULL;
}

static bool round_to_whole(const char *text, double exact, int64_t *whole, GError **error)
{
    if (exact > LARGEST_QUANTITY)
        return fail(error, ERROR_INVALID, "'%s' is too large", text);
    /* Zero often means "no limit", so nothing else may turn into it. */
    if (exact > 0 && exact < 1)
        return fail(error, ERROR_INVALID, "'%s' is too small", text);
    *whole = (int64_t)exact;
    *whole += exact - *whole >= 0.5;
    return true;
}

static bool refuse(const char *text, const char *kind, const char *examples, GError **error)
{
    if (strchr(text, ','))
        return fail(error, ERROR_INVALID,
                    "the comma in '%s' is ambiguous: leave it out, or write a decimal point", text);
    return fail(error, ERROR_INVALID, "'%s' is not a %s: write it like %s", text, kind, examples);
}

bool quantity_parse_size(const char *text, int64_t *bytes, GError **error)
{
    const char *cursor = text;
    double number;
    bool has_number = take_number(&cursor, &number);

    if (has_number && *cursor == '\0') {
        if (number == 0)
            return round_to_whole(text, 0, bytes, error);
        return fail(error, ERROR_INVALID,
                    "'%s' needs a unit: write %.15gM for megabytes or %.15gG for gigabytes", text,
                    number, number);
    }

    const Unit *unit = has_number ? take_unit(&cursor, size_units) : NULL;
    if (!unit || *cursor != '\0')
        return refuse(text, "size", "512M or 2GiB", error);
    return round_to_whole(text, number * unit->worth, bytes, error);
}

/* Each part needs a smaller unit than the one before, which catches typos such as "1m30m". */
static bool add_up_parts(const char *cursor, double *total)
{
    const Unit *allowed = time_units;

    *total = 0;
    do {
        double number;
        const Unit *unit = take_number(&cursor, &number) ? take_unit(&cursor, allowed) : NULL;

        if (!unit)
            return false;
        *total += number * unit->worth;
        allowed = unit + 1;
    } while (*cursor != '\0');
    return true;
}

bool quantity_parse_duration(const char *text, int64_t *milliseconds, GError **error)
{
    const char *cursor = text;
    double number;

    if (take_number(&cursor, &number) && *cursor == '\0')
        return round_to_whole(text, number * 1000, milliseconds, error);
    if (!add_up_parts(text, &number))
        return refuse(text, "duration", "90s, 5m or 1h30m", error);
    return round_to_whole(text, number, milliseconds, error);
}

char *quantity_format_size(int64_t bytes)
{
    const Unit *unit = size_units;
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    while (unit->worth > 1 && bytes < unit->worth)
        unit++;
    g_ascii_formatd(number, sizeof number, "%.1f", (double)bytes / unit->worth);
    if (g_str_has_suffix(number, ".0"))
        number[strlen(number) - 2] = '\0';
    return g_strdup_printf("%s %s", number, unit->names[0]);
}

char *quantity_format_duration(int64_t milliseconds)
{
    GString *text = g_string_new(milliseconds > 0 ? "" : "0s");

    for (const Unit *unit = time_units; unit->worth; unit++) {
        if (milliseconds < unit->worth)
            continue;
        g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", milliseconds / unit->worth,
                               unit->names[0]);
        milliseconds %= unit->worth;
    }
    return g_string_free(text, FALSE);
}
