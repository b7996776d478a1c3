#include "daemon/front/e2b/page.h"

static int compare_keys(const void *a, const void *b, void *page)
{
    return ((const Page *)page)->order == OLDEST_FIRST ? strcmp(a, b) : strcmp(b, a);
}

static void release(void *item)
{
    json_object_put(item);
}

bool page_begin(Page *page, GError **error)
{
    if (page->token && !g_regex_match_simple("^\\d{16}-\\w+\\z", page->token, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "'nextToken' is not one that a list gave out");
    page->items = g_tree_new_full(compare_keys, page, g_free, release);
    return true;
}

void page_offer(Page *page, int64_t created_at, const char *id, json_object *item)
{
    g_autofree char *key = g_strdup_printf("%016ld-%s", created_at, id);

    if (page->token && compare_keys(key, page->token, page) <= 0)
        json_object_put(item);
    else
        g_tree_insert(page->items, g_steal_pointer(&key), item);
}

bool page_reply(Page *page, Request *request)
{
    g_autoptr(GTree) items = g_steal_pointer(&page->items);
    GTreeNode *node = g_tree_node_first(items);
    json_object *list = json_object_new_array();
    const char *last = NULL;

    for (int64_t count = 0; node && count < page->limit; count++) {
        json_object_array_add(list, json_object_get(g_tree_node_value(node)));
        last = g_tree_node_key(node);
        node = g_tree_node_next(node);
    }
    if (node)
        request_add_header(request, "X-Next-Token", last);
    return request_reply_json(request, 200, list);
}
