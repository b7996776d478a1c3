#include "cli/program-input.h"

#include "cli/display.h"
#include "cli/transfer.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_INPUT_BYTES = 512 * 1024, /* in base64, it must fit into a request beside the program */
    NOTICE_AFTER_MS = 3000,
};

bool program_input_is_wanted(GTree *files)
{
    g_autoptr(GRegex) reads =
        g_regex_new("\\bstdin\\b|\\breadline\\b|\\bread(File)?(Sync)?\\(\\s*0\\b|fd_read",
                    G_REGEX_RAW, 0, NULL);

    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node)) {
        size_t length;
        const char *text = g_bytes_get_data(g_tree_node_value(node), &length);

        if (!strstr(g_tree_node_key(node), "node_modules/") &&
            g_regex_match_full(reads, text ?: "", length, 0, 0, NULL, NULL))
            return true;
    }
    return false;
}

GBytes *program_input_read(GError **error)
{
    g_autoptr(GByteArray) input = g_byte_array_new();
    guint8 buffer[64 * 1024];
    ssize_t count;

    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, NOTICE_AFTER_MS) == 0)
        display_notice("the program starts once its standard input has ended: `</dev/null` gives "
                       "it none");
    while ((count = transfer_read(STDIN_FILENO, buffer, sizeof buffer)) > 0)
        if (g_byte_array_append(input, buffer, count)->len > MAX_INPUT_BYTES) {
            fail(error, ERROR_TOO_LARGE,
                 "an isolate takes %d KB of standard input at most: import a larger file, or put "
                 "it in a workspace",
                 MAX_INPUT_BYTES >> 10);
            return NULL;
        }
    /* nohup leaves an input that is open for writing only. */
    if (count < 0 && errno != EBADF) {
        fail_errno(error, "cannot read standard input");
        return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&input));
}
