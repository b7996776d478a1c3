/*
 * Stars split a pattern into runs of fixed length. Each run in the middle can be matched at its
 * first fit, so only the last run has a choice, and there is no backtracking.
 */
#include "daemon/build/dockerfile/pattern.h"

/* These values are outside Unicode, so they cannot collide with a character. */
enum {
    ANY_CHARACTER = 0x110000,
    ANY_TEXT,
};

typedef struct {
    gunichar *at;
    long length;
} Characters;

static void characters_clear(Characters *characters)
{
    g_free(characters->at);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Characters, characters_clear)

static Characters decode(const char *text)
{
    Characters characters;

    characters.at = g_utf8_to_ucs4_fast(text, -1, &characters.length);
    return characters;
}

static Characters compile(const char *text)
{
    Characters pattern = decode(text);

    pattern.length = 0;
    for (const gunichar *at = pattern.at; *at; at++) {
        if (*at == '\\' && at[1])
            pattern.at[pattern.length++] = *++at;
        else
            pattern.at[pattern.length++] = *at == '*' ? ANY_TEXT : *at == '?' ? ANY_CHARACTER : *at;
    }
    return pattern;
}

static void reverse(Characters characters)
{
    for (long low = 0, high = characters.length - 1; low < high; low++, high--) {
        gunichar kept = characters.at[low];

        characters.at[low] = characters.at[high];
        characters.at[high] = kept;
    }
}

static Characters first_run(Characters pattern)
{
    Characters run = {pattern.at, 0};

    while (run.length < pattern.length && run.at[run.length] != ANY_TEXT)
        run.length++;
    return run;
}

static bool fits(Characters run, Characters value, long start)
{
    if (start + run.length > value.length)
        return false;
    for (long i = 0; i < run.length; i++)
        if (run.at[i] != ANY_CHARACTER && run.at[i] != value.at[start + i])
            return false;
    return true;
}

/* The first or LAST place from START on where RUN fits, or -1. */
static long find(Characters run, Characters value, long start, bool last)
{
    for (long i = start; i <= value.length; i++) {
        long place = last ? value.length - (i - start) : i;

        if (fits(run, value, place))
            return place;
    }
    return -1;
}

/* Where the match that begins at START ends, or -1. */
static long match(Characters pattern, Characters value, long start, bool longest)
{
    Characters run = first_run(pattern);

    if (!fits(run, value, start))
        return -1;
    while (start >= 0 && run.length < pattern.length) {
        start += run.length;
        pattern = (Characters){pattern.at + run.length + 1, pattern.length - run.length - 1};
        run = first_run(pattern);
        start = find(run, value, start, longest && run.length == pattern.length);
    }
    return start < 0 ? -1 : start + run.length;
}

char *pattern_trim(const char *value, const char *pattern, PatternSide side, bool longest)
{
    g_auto(Characters) text = decode(value);
    g_auto(Characters) wanted = compile(pattern);

    if (side == PATTERN_SUFFIX) {
        reverse(text);
        reverse(wanted);
    }

    long matched = match(wanted, text, 0, longest);
    if (matched < 0)
        return g_strdup(value);
    return side == PATTERN_SUFFIX ? g_utf8_substring(value, 0, text.length - matched)
                                  : g_utf8_substring(value, matched, text.length);
}

static void append(GString *result, Characters text, long start, long end)
{
    for (long i = start; i < end; i++)
        g_string_append_unichar(result, text.at[i]);
}

char *pattern_replace(const char *value, const char *pattern, const char *replacement, bool all,
                      size_t limit)
{
    g_auto(Characters) text = decode(value);
    g_auto(Characters) wanted = compile(pattern);
    GString *result = g_string_new("");
    long done = 0;

    /* If the pattern fails where its first run first fits, it fails at every later place too. */
    while (wanted.length > 0 && result->len <= limit) {
        long start = find(first_run(wanted), text, done, false);
        long end = start < 0 ? -1 : match(wanted, text, start, true);

        if (end < 0)
            break;
        append(result, text, done, start);
        g_string_append(result, replacement);
        done = end;
        if (!all || done == text.length)
            break;
    }
    append(result, text, done, text.length);
    return g_string_free(result, result->len > limit);
}
