#include "helpers/egress/opening.h"

#include <glib.h>

#define HTTP2_FIRST_LINE "PRI * HTTP/2.0\r\n"
#define SPACES " \t\r\n\v\f"

enum {
    MAX_LINE_BYTES = 8 * 1024
};

static bool is_version(const char *word)
{
    return g_ascii_strncasecmp(word, "HTTP/", strlen("HTTP/")) == 0;
}

static bool is_target(const char *word)
{
    return *word == '/' || g_ascii_strncasecmp(word, "http://", strlen("http://")) == 0 ||
           g_ascii_strncasecmp(word, "https://", strlen("https://")) == 0;
}

static const char *next_word(const char *word)
{
    word += strcspn(word, " ");
    return word + strspn(word, " ");
}

/* Servers differ on which bytes part the words of a line. */
static char *with_plain_spaces(const char *data, size_t length)
{
    char *line = g_malloc0(length + 1);

    for (size_t i = 0; i < length; i++)
        line[i] = g_ascii_isgraph(data[i]) ? data[i] : ' ';
    return line;
}

/* Any token can be a method. */
static bool starts_with_method(const char *line)
{
    return line[strspn(line, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~")] == ' ';
}

/* HTTP/0.9 has no version, and no method but GET. */
static bool is_request_line(const char *line)
{
    const char *second = next_word(line), *last = second;

    while (*next_word(last))
        last = next_word(last);
    return is_version(last) ||
           (is_target(second) && (is_version(next_word(second)) || g_str_has_prefix(line, "GET")));
}

/* Binary protocols have a NUL early, and no request has one. A server in C may take it for the end
 * of the line, and would answer a GET of HTTP/0.9 with nothing that shows a web server. */
static Opening opening_before_nul(const char *data)
{
    g_autofree char *line = with_plain_spaces(data, strlen(data));

    return g_str_has_prefix(line, "GET") || is_target(next_word(line)) || is_request_line(line)
               ? OPENING_HTTP_1
               : OPENING_OTHER;
}

Opening opening_of_client(const char *data, size_t length, bool is_all)
{
    size_t start = 0;

    if (length >= strlen(HTTP2_FIRST_LINE) &&
        memcmp(data, HTTP2_FIRST_LINE, strlen(HTTP2_FIRST_LINE)) == 0)
        return OPENING_HTTP_2;

    /* Servers skip empty lines before a request. */
    while (start < MIN(length, MAX_LINE_BYTES) && data[start] && strchr(SPACES, data[start]))
        start++;
    if (start == MAX_LINE_BYTES)
        return OPENING_HTTP_1;
    if (start < length && !g_ascii_isgraph(data[start]))
        return OPENING_OTHER;

    size_t known = MIN(length - start, MAX_LINE_BYTES);
    const char *end = memchr(data + start, '\n', known);
    size_t line_length = end ? (size_t)(end - data) - start : known;
    if (memchr(data + start, '\0', line_length))
        return opening_before_nul(data + start);

    g_autofree char *line = with_plain_spaces(data + start, line_length);
    if (end || (is_all && known < MAX_LINE_BYTES))
        return is_request_line(line) ? OPENING_HTTP_1 : OPENING_OTHER;

    if (known == MAX_LINE_BYTES)
        return starts_with_method(line) ? OPENING_HTTP_1 : OPENING_OTHER;
    return g_ascii_isupper(*line) && is_target(next_word(line)) ? OPENING_LIKELY_HTTP_1
                                                                : OPENING_UNKNOWN;
}

/* A dot matches any byte. */
static bool starts_like(const char *data, size_t length, const char *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (i == length || (pattern[i] != '.' && pattern[i] != data[i]))
            return false;
    return true;
}

bool opening_is_web_server(const char *data, size_t length)
{
    static const char reply[] = "HTTP/", server_hello[] = "\x16\x03...\x02",
                      settings_frame[] = "\0\0.\x04\0\0\0\0\0";

    return starts_like(data, length, reply, sizeof reply - 1) ||
           starts_like(data, length, server_hello, sizeof server_hello - 1) ||
           starts_like(data, length, settings_frame, sizeof settings_frame - 1);
}

bool opening_is_timeout(const char *data, size_t length)
{
    static const char reply[] = "HTTP/1.. 408";

    return starts_like(data, length, reply, sizeof reply - 1);
}
