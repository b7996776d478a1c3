#include "cli/mcp/excerpt.h"

/* The tail is a ring. */
void excerpt_add(Excerpt *excerpt, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        char *half = excerpt->length < EXCERPT_HALF ? excerpt->head : excerpt->tail;

        half[excerpt->length++ % EXCERPT_HALF] = excerpt->last = data[i];
    }
}

char *excerpt_text(const Excerpt *excerpt)
{
    size_t head = MIN(excerpt->length, EXCERPT_HALF);
    size_t tail = MIN(excerpt->length - head, EXCERPT_HALF);
    g_autoptr(GString) text = g_string_new_len(excerpt->head, head);

    if (head + tail < excerpt->length)
        g_string_append_printf(text, "\n[... %zu of %zu bytes are left out here ...]\n",
                               excerpt->length - head - tail, excerpt->length);
    for (size_t at = excerpt->length - tail; at < excerpt->length; at++)
        g_string_append_c(text, excerpt->tail[at % EXCERPT_HALF]);
    return g_utf8_make_valid(text->str, text->len);
}
