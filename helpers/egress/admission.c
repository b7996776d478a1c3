/* hutchd is asked about every request. So a rule or a value that has changed is not used again,
 * however long the connection lasts. */
#include "helpers/egress/admission.h"

/* Returns {} if hutchd has nothing to say about this connection's requests. */
static json_object *check_and_ask(Connection *connection, HttpHead *head, GError **error)
{
    if (!request_check(head, &connection->origin, error))
        return NULL;
    return connection->asks
               ? connection_ask(connection, request_describe(head, &connection->origin), error)
               : json_object_new_object();
}

static void add_masks(Masks *masks, json_object *hidden)
{
    json_object_object_foreach (hidden, value, placeholder)
        masks_add(masks, value, json_object_get_string(placeholder) ?: "");
}

static void apply(const Connection *connection, json_object *answer, Exchange *exchange,
                  Masks *masks)
{
    HttpHead *head = g_queue_peek_head(&exchange->request.heads);
    json_object *headers = message_member(answer, "headers", json_type_object);
    json_object *hidden = message_member(answer, "hidden", json_type_object);

    if (hidden)
        add_masks(masks, hidden);

    RequestChanges changes = {
        .headers = headers,
        .checks_name = connection->checks_name || masks_size(masks) > 0 ||
                       (headers && json_object_object_length(headers) > 0),
        .is_masked = masks_size(masks) > 0,
        .is_absolute = connection->to_worker,
        .only_to_websocket = connection->asks || connection->to_worker,
    };
    request_rewrite(head, &connection->origin, &changes);
    exchange->info.upgrade = g_strdup(headers_find(head->headers, "Upgrade"));
    exchange->info.masks = changes.is_masked ? masks : NULL;
    exchange->info.is_from_hutchd = connection->to_worker;
}

bool admit(Connection *connection, Exchange *exchange, Masks *masks)
{
    g_autoptr(GError) error = NULL;
    auto_json json_object *answer =
        check_and_ask(connection, g_queue_peek_head(&exchange->request.heads), &error);
    const char *denial = message_string(answer, "denied", NULL);

    if (!answer)
        exchange_fail(exchange, error);
    else if (denial)
        exchange_deny(exchange, denial);
    else
        apply(connection, answer, exchange, masks);
    return answer && !denial;
}
