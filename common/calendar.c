#include "common/calendar.h"

#include "common/quantity.h"
#include "common/timestamp.h"

enum {
    FURTHEST_DAYS = 1000 * 365
};

/* The parts that a shorter date omits are taken from here. */
#define FIRST_MOMENT "0000-01-01T00:00:00"

/* Only a time of day may have a fraction or a zone after it. */
static bool parse_date(const char *text, int64_t *moment)
{
    g_autoptr(GRegex) shape = g_regex_new(
        "^(\\d{4}-\\d\\d(?:-\\d\\d(?:[T ]\\d\\d:\\d\\d(?::\\d\\d)?)?)?)((?<=:\\d\\d).*)?\\z",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(shape, text, 0, &match))
        return false;

    g_autofree char *date = g_match_info_fetch(match, 1);
    g_autofree char *whole =
        g_strconcat(date, &FIRST_MOMENT[strlen(date)], text + strlen(date), NULL);
    return timestamp_parse(whole, moment);
}

/* A bare number is refused, because it could be a year or seconds since 1970. */
static bool parse_age(const char *text, int64_t now, int64_t *moment)
{
    int64_t age;

    if (!text[strspn(text, G_CSET_DIGITS ".")] || !quantity_parse_duration(text, &age, NULL))
        return false;
    *moment = now - age;
    return true;
}

bool calendar_parse(const char *text, int64_t now, int64_t *moment, GError **error)
{
    g_autofree char *plain = g_strstrip(g_ascii_strup(text, -1));

    if (g_str_equal(plain, "TODAY") || g_str_equal(plain, "YESTERDAY"))
        *moment = now - now % DAY_MS - (*plain == 'Y' ? DAY_MS : 0);
    else if (!parse_date(plain, moment) && !parse_age(plain, now, moment))
        return fail(
            error, ERROR_INVALID,
            "'%.80s' is not a time: write it like 2026-03-01, 2026-03-01T12:00:00Z, today, or "
            "2h for two hours ago",
            text);

    /* Callers treat 0 as "no time", so the result is at least 1. */
    *moment = CLAMP(*moment, 1, now + (int64_t)FURTHEST_DAYS * DAY_MS);
    return true;
}

int64_t calendar_month_start(int64_t moment)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(moment / 1000);

    return moment - moment % DAY_MS - (int64_t)(g_date_time_get_day_of_month(time) - 1) * DAY_MS;
}
