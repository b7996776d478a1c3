#include "daemon/runtime/vm/shares.h"

static int compare_latest_first(const void *a, const void *b)
{
    const Share *first = *(Share *const *)a, *second = *(Share *const *)b;

    return (first->used_at < second->used_at) - (first->used_at > second->used_at);
}

/* Returns how many it gave out. */
static unsigned deal_round(const GPtrArray *shares, unsigned left, gboolean operator_only)
{
    g_autoptr(GHashTable) served = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < shares->len && g_hash_table_size(served) < left; i++) {
        Share *share = shares->pdata[i];

        if (share->granted < share->wanted && !(operator_only && *share->tenant) &&
            g_hash_table_add(served, share->tenant))
            share->granted++;
    }
    return g_hash_table_size(served);
}

void shares_divide(GPtrArray *shares, unsigned total, unsigned each)
{
    g_ptr_array_sort(shares, compare_latest_first);
    for (guint i = 0; i < shares->len; i++)
        ((Share *)shares->pdata[i])->granted = 0;
    for (unsigned round = 0, dealt; (dealt = deal_round(shares, total, round >= each)); round++)
        total -= dealt;
}
