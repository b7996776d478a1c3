#include "common/headers.h"

enum {
    MAX_WORDS = 32
};

static void header_clear(void *element)
{
    Header *header = element;

    g_free(header->name);
    g_free(header->value);
}

Headers *headers_new(void)
{
    Headers *headers = g_array_new(FALSE, FALSE, sizeof(Header));

    g_array_set_clear_func(headers, header_clear);
    return headers;
}

void headers_add(Headers *headers, const char *name, const char *value)
{
    Header header = {g_strdup(name), g_strdup(value)};

    g_array_append_val(headers, header);
}

const Header *headers_at(const Headers *headers, guint index)
{
    return &g_array_index(headers, Header, index);
}

bool header_is(const Header *header, const char *name)
{
    return g_ascii_strcasecmp(header->name, name) == 0;
}

static int fold(char letter)
{
    return letter == '_' ? '-' : g_ascii_tolower(letter);
}

static bool names_match(const char *first, const char *second)
{
    for (; *first && fold(*first) == fold(*second); first++)
        second++;
    return !*first && !*second;
}

bool header_is_among(const Header *header, const char *const *names)
{
    while (*names && !names_match(*names, header->name))
        names++;
    return *names != NULL;
}

const char *headers_find(const Headers *headers, const char *name)
{
    for (guint i = 0; i < headers->len; i++)
        if (header_is(headers_at(headers, i), name))
            return headers_at(headers, i)->value;
    return NULL;
}

char *headers_join(const Headers *headers, const char *name)
{
    GString *values = NULL;

    for (guint i = 0; i < headers->len; i++) {
        if (header_is(headers_at(headers, i), name)) {
            values = values ? g_string_append(values, ", ") : g_string_new("");
            g_string_append(values, headers_at(headers, i)->value);
        }
    }
    return values ? g_string_free(values, FALSE) : NULL;
}

bool headers_list(const Headers *headers, const char *name, const char *word)
{
    g_auto(GStrv) words = g_strsplit(headers_find(headers, name) ?: "", ",", MAX_WORDS);

    for (char **each = words; *each; each++)
        if (g_ascii_strcasecmp(g_strstrip(*each), word) == 0)
            return true;
    return false;
}
