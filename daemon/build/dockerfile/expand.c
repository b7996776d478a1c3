#include "daemon/build/dockerfile/expand.h"

#include "daemon/build/dockerfile/pattern.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

typedef struct {
    const Scope *scope;
    const char *at;
    unsigned depth;
    bool unused; /* in an operand that is not used, where ? does not fail */
    GError **error;
} Cursor;

static bool take_variable(Cursor *cursor, GString *result);

bool expand_spend(const Scope *scope, size_t bytes, GError **error)
{
    if (bytes > *scope->budget)
        return fail(error, ERROR_TOO_LARGE,
                    "variables, labels and ports come to more than the limit of %d MiB",
                    EXPAND_BUDGET / (1024 * 1024));
    *scope->budget -= bytes;
    return true;
}

static bool skip(Cursor *cursor, char wanted)
{
    if (*cursor->at != wanted)
        return false;
    cursor->at++;
    return true;
}

/* Reads up to END, and expands variables. The escape character is special only before itself and
 * before the characters in SPECIAL. */
static bool take_text(Cursor *cursor, char end, char escape, const char *special, GString *result)
{
    while (*cursor->at && *cursor->at != end) {
        char next = cursor->at[1];

        if (skip(cursor, '$')) {
            if (!take_variable(cursor, result))
                return false;
        } else if (next && (next == escape || strchr(special, next)) && skip(cursor, escape)) {
            if (!skip(cursor, '\n'))
                g_string_append_c(result, *cursor->at++);
        } else {
            g_string_append_c(result, *cursor->at++);
        }
    }
    return true;
}

static bool take_quotation(Cursor *cursor, GString *result)
{
    char quote = *cursor->at++;

    if (quote == '"' && !take_text(cursor, quote, cursor->scope->escape, "\"$", result))
        return false;
    while (*cursor->at && *cursor->at != quote)
        g_string_append_c(result, *cursor->at++);
    return skip(cursor, quote) ||
           fail(cursor->error, ERROR_INVALID, "the quote %c is never closed", quote);
}

/* Reads up to one of STOPS. In a PATTERN, an escaped character keeps a backslash. */
static bool take_word(Cursor *cursor, const char *stops, bool pattern, GString *result)
{
    while (!strchr(stops, *cursor->at)) {
        if (*cursor->at == '"' || *cursor->at == '\'') {
            if (!take_quotation(cursor, result))
                return false;
        } else if (skip(cursor, '$')) {
            if (!take_variable(cursor, result))
                return false;
        } else {
            if (skip(cursor, cursor->scope->escape) && pattern)
                g_string_append_c(result, '\\');
            if (*cursor->at)
                g_string_append_c(result, *cursor->at++);
        }
    }
    return true;
}

static bool take_operand(Cursor *cursor, const char *stops, bool pattern, GString *operand)
{
    if (++cursor->depth > EXPAND_MAX_DEPTH)
        return fail(cursor->error, ERROR_TOO_LARGE, "variables are nested more than %d deep",
                    EXPAND_MAX_DEPTH);
    if (!take_word(cursor, stops, pattern, operand))
        return false;
    cursor->depth--;
    if (pattern && operand->len > PATTERN_MAX_LENGTH)
        return fail(cursor->error, ERROR_TOO_LARGE, "a pattern takes at most %d bytes",
                    PATTERN_MAX_LENGTH);
    return true;
}

static bool emit(Cursor *cursor, const char *value, GString *result)
{
    if (!expand_spend(cursor->scope, value ? strlen(value) : SIZE_MAX, cursor->error))
        return false;
    g_string_append(result, value);
    return true;
}

/* The operators - + and ?. VALUE is NULL if the variable counts as unset. */
static bool take_choice(Cursor *cursor, const char *name, const char *value, GString *result)
{
    char sign = *cursor->at++;
    bool chosen = sign == '+' ? value != NULL : value == NULL, was_unused = cursor->unused;
    g_autoptr(GString) operand = g_string_new("");

    cursor->unused |= !chosen;
    if (!take_operand(cursor, "}", false, operand))
        return false;
    cursor->unused = was_unused;
    if (sign == '?' && chosen && !cursor->unused)
        return fail(cursor->error, ERROR_INVALID, "%.60s: %.200s", name,
                    operand->len ? operand->str : "the variable needs a value");
    return emit(cursor, chosen ? operand->str : value ?: "", result);
}

/* The operators # % and /, each perhaps doubled. */
static bool take_edit(Cursor *cursor, const char *value, GString *result)
{
    char sign = *cursor->at++;
    bool doubled = skip(cursor, sign);
    g_autoptr(GString) pattern = g_string_new("");
    g_autoptr(GString) replacement = g_string_new("");

    if (!take_operand(cursor, sign == '/' ? "/}" : "}", true, pattern) ||
        (skip(cursor, '/') && !take_operand(cursor, "}", false, replacement)) ||
        !expand_spend(cursor->scope, strlen(value) * (pattern->len + 1), cursor->error))
        return false;

    g_autofree char *edited =
        sign == '/' ? pattern_replace(value, pattern->str, replacement->str, doubled,
                                      *cursor->scope->budget)
                    : pattern_trim(value, pattern->str,
                                   sign == '#' ? PATTERN_PREFIX : PATTERN_SUFFIX, doubled);
    return emit(cursor, edited, result);
}

static bool take_operator(Cursor *cursor, const char *name, const char *value, GString *result)
{
    bool colon = skip(cursor, ':');

    if (*cursor->at && strchr("-+?", *cursor->at))
        return take_choice(cursor, name, colon && value && !*value ? NULL : value, result);
    if (!colon && strchr("}", *cursor->at))
        return emit(cursor, value ?: "", result);
    if (!colon && strchr("#%/", *cursor->at))
        return take_edit(cursor, value ?: "", result);
    return fail(cursor->error, ERROR_UNSUPPORTED,
                "what follows ${%.60s is not supported: the operators are :- - :+ + :? ? # ## %% "
                "%%%% / //",
                name);
}

/* The cursor is just after the dollar sign. */
static bool take_variable(Cursor *cursor, GString *result)
{
    bool braced = skip(cursor, '{');
    size_t length =
        strspn(cursor->at, g_ascii_isdigit(*cursor->at) ? G_CSET_DIGITS : NAME_CHARACTERS);
    g_autofree char *name = g_strndup(cursor->at, length);
    const char *value = message_string(cursor->scope->env, name, NULL)
                            ?: message_string(cursor->scope->arguments, name, NULL);

    cursor->at += length;
    if (!braced)
        return emit(cursor, length ? value ?: "" : "$", result);
    if (length == 0)
        return fail(cursor->error, ERROR_INVALID, "a variable's name must follow ${");
    return take_operator(cursor, name, value, result) &&
           (skip(cursor, '}') ||
            fail(cursor->error, ERROR_INVALID, "${%.60s lacks its closing brace", name));
}

char *expand_word(const Scope *scope, const char *word, GError **error)
{
    Cursor cursor = {scope, word, .error = error};
    GString *result = g_string_new("");

    return g_string_free(result, !take_word(&cursor, "", false, result));
}

char *expand_document(const Scope *scope, const char *content, GError **error)
{
    Cursor cursor = {scope, content, .error = error};
    GString *result = g_string_new("");

    return g_string_free(result, !take_text(&cursor, '\0', '\\', "$`\n", result));
}
