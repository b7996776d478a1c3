#include "cli/complete.h"

#include "cli/catalog.h"
#include "cli/display.h"
#include "cli/locate.h"

#include <string.h>

enum {
    DAEMON_TIMEOUT_MS = 1000
};

static void offer(const char *candidate, const char *typed)
{
    if (candidate && g_str_has_prefix(candidate, typed))
        display_line("%s", candidate);
}

/* The first words of all commands or, after PARENT, their second words. */
static void offer_commands(const char *parent, const char *typed)
{
    g_autoptr(GPtrArray) commands = catalog_commands();
    g_autoptr(GHashTable) offered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < commands->len; i++) {
        const Command *command = commands->pdata[i];
        g_auto(GStrv) words = g_strsplit(command->name, " ", 2);
        const char *word = words[parent != NULL];

        if ((!parent || catalog_is_under(command, parent)) &&
            g_hash_table_add(offered, g_strdup(word)))
            offer(word, typed);
    }
}

static void offer_options(const Option *table, const char *typed)
{
    for (const Option *option = table; option->name; option++) {
        g_autofree char *flag = g_strconcat("--", option->name, NULL);

        offer(flag, typed);
    }
}

static void offer_sandboxes(const char *typed)
{
    g_autoptr(Client) client = locate_running_daemon();
    Request request = {.route = {"sandboxes"}, .timeout_ms = DAEMON_TIMEOUT_MS};
    auto_json json_object *sandboxes = client ? client_ask(client, &request, NULL) : NULL;

    for (size_t i = 0; i < list_length(sandboxes); i++) {
        offer(message_string(json_object_array_get_idx(sandboxes, i), "id", NULL), typed);
        offer(message_string(json_object_array_get_idx(sandboxes, i), "name", NULL), typed);
    }
}

void complete_print(char **words)
{
    int before = (int)g_strv_length(words) - 1, used = 0;
    const char *typed = before < 0 ? "" : words[before];
    const Command *command = before > 0 ? catalog_find(words, &used, NULL) : NULL;

    if (g_strv_contains((const char *const *)words, "--") && !g_str_equal(typed, "--"))
        return;
    if (*typed == '-') {
        offer_options(global_options, typed);
        for (size_t i = 0; command && command->options[i]; i++)
            offer_options(command->options[i], typed);
        return;
    }
    if (before <= 1)
        offer_commands(before == 1 ? words[0] : NULL, typed);
    if (command && used == before &&
        g_regex_match_simple("\\bID\\b(?!:)", command->usage ?: "", 0, 0))
        offer_sandboxes(typed);
}
