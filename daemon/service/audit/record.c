#include "daemon/service/audit/record.h"

#include "common/text.h"
#include "common/timestamp.h"
#include "daemon/service/event/summary.h"

#define ENDING ",\"hash\":\"%s\"}"

enum {
    ENDING_LENGTH = sizeof ENDING - sizeof "%s" + HASH_LENGTH
};

static json_object *bounded(json_object *value)
{
    const char *text = json_object_get_string(value) ?: "";
    size_t length = json_object_is_type(value, json_type_string)
                        ? (size_t)json_object_get_string_len(value)
                        : strlen(text);

    if (length <= RECORD_MAX_TEXT)
        return json_object_get(value);

    g_autofree char *cut =
        g_strdup_printf("%.*s... (%zu bytes in all)", RECORD_MAX_TEXT, text, length);
    return json_object_new_string(cut);
}

static void add_details(json_object *record, json_object *details)
{
    json_object *kept = message_add_object(record, "details");

    if (!details)
        return;
    json_object_object_foreach (details, name, value)
        json_object_object_add(kept, name, bounded(value));
}

static void set_hash(ChainLink *link, const char *text, size_t length)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, length);

    g_strlcpy(link->hash, hash, sizeof link->hash);
}

char *record_make(const char *trail, const Event *event, int64_t time, ChainLink *link)
{
    json_object *record = json_object_new_object();

    timestamp_set(record, "time", time);
    message_set_string(record, "type", event->type);
    message_set_string(record, "tenant", *event->tenant ? event->tenant : NULL);
    message_set_string(record, "sandbox", event->sandbox);
    if (event->actor)
        actor_describe(event->actor, record);
    add_details(record, event->details);
    message_set_string(record, "trail", trail);
    message_set_int(record, "seq", ++link->seq);
    message_set_string(record, "prev", link->hash);

    g_autofree char *text = json_to_valid_text(record);
    int length = strlen(text) - strlen("}");
    set_hash(link, text, length);
    return g_strdup_printf("%.*s" ENDING "\n", length, text, link->hash);
}

bool record_check(const char *line, size_t length, ChainLink *own, ChainLink *previous)
{
    auto_json json_object *record = message_parse(line, length, NULL);

    own->seq = message_int(record, "seq", 0);
    if (own->seq < 1 || own->seq == INT64_MAX || length < ENDING_LENGTH)
        return false;
    set_hash(own, line, length - ENDING_LENGTH);
    previous->seq = own->seq - 1;
    g_strlcpy(previous->hash, message_string(record, "prev", ""), sizeof previous->hash);

    g_autofree char *ending = g_strdup_printf(ENDING, own->hash);
    return memcmp(line + length - ENDING_LENGTH, ending, ENDING_LENGTH) == 0;
}

bool chain_link_equal(const ChainLink *a, const ChainLink *b)
{
    return a->seq == b->seq && g_str_equal(a->hash, b->hash);
}

int64_t record_time(json_object *record)
{
    int64_t time;

    return timestamp_parse(message_string(record, "time", ""), &time) ? time : 0;
}

json_object *record_as_event(json_object *record)
{
    static const char *const chain_members[] = {"trail", "seq", "prev", "hash"};
    g_autofree char *summary = event_summary(message_string(record, "type", ""),
                                             message_member(record, "details", json_type_object));

    for (size_t i = 0; i < G_N_ELEMENTS(chain_members); i++)
        json_object_object_del(record, chain_members[i]);
    message_set_string(record, "summary", summary);
    return record;
}
