#include "daemon/service/workspace/merge-text.h"

#include <fnmatch.h>
#include <git2.h>
#include <string.h>

enum {
    MAX_COMPARED_BYTES = 8 * 1024 * 1024,
    MAX_COMPARED_LINES = 50 * 1000,
};

static const struct {
    const char *pattern;
    WritePattern written;
} by_name[] = {
    {"*.log", WRITTEN_AS_LOG},       {"log", WRITTEN_AS_LOG},
    {"*_history", WRITTEN_AS_LOG},   {"nohup.out", WRITTEN_AS_LOG},
    {"*.jsonl", WRITTEN_AS_RECORDS}, {"*.ndjson", WRITTEN_AS_RECORDS},
    {"log.txt", WRITTEN_AS_RECORDS}, {"*.txt", WRITTEN_AS_LIST},
    {"*.csv", WRITTEN_AS_LIST},      {"*.tsv", WRITTEN_AS_LIST},
    {"*.out", WRITTEN_AS_LIST},
};

/* Whether COMMAND has NAME after REDIRECTION, or as a string before a MODE such as fopen()'s. */
static bool opens(const char *command, const char *name, const char *redirection, char mode)
{
    g_autofree char *literal = g_regex_escape_string(name, -1);
    g_autofree char *pattern =
        g_strdup_printf("(%s)\\s*[\"']?([^\\s;&|<>]*/)?%s(?![\\w./-])|"
                        "[\"'/]%s[\"']\\s*,\\s*(mode\\s*=\\s*)?[\"']%c[bt+]*[\"']",
                        redirection, literal, literal, mode);

    return g_regex_match_simple(pattern, command, G_REGEX_RAW, 0);
}

WritePattern text_guess_write_pattern(const char *path, const char *command)
{
    const char *name = basename(path);

    if (command && g_utf8_validate(name, -1, NULL) && strstr(command, name)) {
        bool appends = opens(command, name, ">>|\\btee\\s+(-a|--append)\\s", 'a');

        if (appends != opens(command, name, "(?<!>)>\\|?|\\btee\\s", 'w'))
            return appends ? WRITTEN_AS_LOG : WRITTEN_WHOLE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(by_name); i++)
        if (fnmatch(by_name[i].pattern, name, FNM_CASEFOLD) == 0)
            return by_name[i].written;
    return WRITTEN_SOMEHOW;
}

typedef struct {
    const char *data;
    size_t size;
} Text;

static Text text_of(GBytes *bytes)
{
    return (Text){g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes)};
}

static bool starts_with(Text text, Text start)
{
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

static bool has_whole_lines(Text text)
{
    return text.size == 0 || text.data[text.size - 1] == '\n';
}

static Text take_line(Text *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    Text line = {text->data, end ? (size_t)(end + 1 - text->data) : text->size};

    *text = (Text){text->data + line.size, text->size - line.size};
    return line;
}

static bool has_more_lines(Text text, size_t count)
{
    while (text.size && count-- > 0)
        take_line(&text);
    return text.size > 0;
}

/* Whether TEXT is BASE with only insertions. */
static bool only_gained(Text text, Text base)
{
    while (base.size && text.size) {
        Text line = take_line(&text);

        if (starts_with(base, line))
            base = (Text){base.data + line.size, base.size - line.size};
    }
    return base.size == 0;
}

static GPtrArray *pieces_of(GBytes *first)
{
    GPtrArray *pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    g_ptr_array_add(pieces, g_bytes_ref(first));
    return pieces;
}

/* Returns ONTO followed by what GROWN has after BASE. Complete lines are inserted before an
 * unfinished last line. */
static GPtrArray *append(GBytes *onto, GBytes *grown, Text base)
{
    Text text = text_of(onto), added = text_of(grown);
    const char *last = memrchr(text.data, '\n', text.size);
    size_t at = last ? (size_t)(last + 1 - text.data) : 0;

    if (!has_whole_lines(base) || !has_whole_lines(added))
        at = text.size;

    g_autoptr(GBytes) start = g_bytes_new_from_bytes(onto, 0, at);
    GPtrArray *pieces = pieces_of(start);
    g_ptr_array_add(pieces, g_bytes_new_from_bytes(grown, base.size, added.size - base.size));
    g_ptr_array_add(pieces, g_bytes_new_from_bytes(onto, at, text.size - at));
    return pieces;
}

/* Two sides that downloaded the same data set, or made the same edit, have not both appended. */
static bool is_copy(const TextMerge *merge, Text copy, Text of)
{
    if (g_bytes_get_size(merge->base) == 0)
        return merge->written < WRITTEN_AS_LOG && starts_with(of, copy) && has_more_lines(copy, 1);
    return merge->written < WRITTEN_AS_LIST && copy.size == of.size && starts_with(of, copy);
}

static GPtrArray *merge_incoming_append(const TextMerge *merge)
{
    Text base = text_of(merge->base), incoming = text_of(merge->incoming);
    Text present = text_of(merge->present);

    if (merge->written == WRITTEN_WHOLE || !starts_with(incoming, base))
        return NULL;
    if (merge->written < WRITTEN_AS_RECORDS &&
        !(base.size && has_whole_lines(base) && has_whole_lines(present) &&
          only_gained(present, base)))
        return NULL;
    if (is_copy(merge, incoming, present))
        return pieces_of(merge->present);
    if (is_copy(merge, present, incoming))
        return pieces_of(merge->incoming);
    return append(merge->present, merge->incoming, base);
}

static GPtrArray *merge_present_append(const TextMerge *merge)
{
    Text base = text_of(merge->base);

    if ((!merge->is_undo && merge->written < WRITTEN_AS_RECORDS) ||
        !starts_with(text_of(merge->present), base) || !has_whole_lines(base) ||
        !has_whole_lines(text_of(merge->incoming)))
        return NULL;
    return append(merge->incoming, merge->present, base);
}

static GPtrArray *merge_lines(const TextMerge *merge)
{
    GBytes *sides[] = {merge->base, merge->present, merge->incoming};
    git_merge_file_input inputs[G_N_ELEMENTS(sides)];
    git_merge_file_result result = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        Text text = text_of(sides[i]);

        if (text.size > MAX_COMPARED_BYTES || has_more_lines(text, MAX_COMPARED_LINES))
            return NULL;
        inputs[i] = (git_merge_file_input){GIT_MERGE_FILE_INPUT_VERSION, text.data, text.size,
                                           .path = NULL};
    }

    bool is_clean = git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], NULL) == 0 &&
                    result.automergeable;
    g_autoptr(GBytes) merged = is_clean ? g_bytes_new(result.ptr, result.len) : NULL;
    git_merge_file_result_free(&result);
    return merged ? pieces_of(merged) : NULL;
}

GPtrArray *text_merge(const TextMerge *merge)
{
    if (g_bytes_equal(merge->incoming, merge->base))
        return pieces_of(merge->present);
    if (g_bytes_equal(merge->present, merge->base))
        return pieces_of(merge->incoming);

    GPtrArray *appended = merge->is_undo ? NULL : merge_incoming_append(merge);
    if (appended || g_bytes_equal(merge->incoming, merge->present))
        return appended ?: pieces_of(merge->present);
    return merge_present_append(merge) ?: merge_lines(merge);
}
