#include "daemon/service/event/summary.h"

enum {
    LONGEST_VALUE = 200
};

/* These string members are self-explanatory, so they are shown without their names. */
static const char *const subjects[] = {"command", "code", "path", NULL};

/* These are not shown as NAME=VALUE. The first two are sentences, which come last, in brackets. */
static const char *const unlisted[] = {"hint", "detail", "took_ms", NULL};

static void add_word(GString *line, const char *name, const char *value)
{
    g_string_append_printf(line, "%s%s%s%.*s%s", line->len ? " " : "", name ?: "", name ? "=" : "",
                           LONGEST_VALUE, value, strlen(value) > LONGEST_VALUE ? "..." : "");
}

/* Formats the destination in the syntax of --allow. */
static char *destination_of(json_object *details)
{
    const char *host = message_string(details, "host", NULL);
    int64_t port = message_int(details, "port", 0);

    if (!host || !port)
        return g_strdup(host);
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%ld" : "%s:%ld", host, port);
}

/* The rule that matches just what was denied. */
static char *rule_for(json_object *details, const char *destination)
{
    const char *method = message_string(details, "method", NULL);

    return method ? g_strdup_printf("'%s %s%s'", method, destination,
                                    message_string(details, "path", ""))
                  : g_strdup(destination);
}

static void add_details(GString *line, json_object *details, bool has_destination)
{
    json_object_object_foreach (details, name, value) {
        bool is_destination = g_str_equal(name, "host") || g_str_equal(name, "port");
        bool is_subject =
            json_object_is_type(value, json_type_string) && g_strv_contains(subjects, name);

        if (value && !(has_destination && is_destination) && !g_strv_contains(unlisted, name))
            add_word(line, is_subject ? NULL : name, json_object_get_string(value));
    }
}

char *event_summary(const char *type, json_object *details)
{
    g_autofree char *destination = destination_of(details);
    const char *remark = message_string(details, "hint", message_string(details, "detail", NULL));
    g_autofree char *rule =
        destination && g_str_equal(type, "network.denied") ? rule_for(details, destination) : NULL;
    GString *line = g_string_new(destination);

    if (details)
        add_details(line, details, destination != NULL);
    if (remark)
        g_string_append_printf(line, " (%s)", remark);
    else if (rule)
        g_string_append_printf(line, " (to permit it: --allow %s)", rule);
    return g_string_free(line, FALSE);
}

void event_log(const Event *event, void *unused G_GNUC_UNUSED)
{
    if (!g_str_has_prefix(event->type, "sandbox.") ||
        g_str_equal(event->type, "sandbox.timeout_set"))
        return;

    g_autofree char *summary = event_summary(event->type, event->details);
    g_message("sandbox %s %s%s%s", event->sandbox, event->type + strlen("sandbox."),
              *summary ? ": " : "", summary);
}
