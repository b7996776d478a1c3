#include "daemon/store/token-rows.h"

#include "daemon/store/table.h"

static const Column columns[] = {
    TEXT_COLUMN(TokenRow, token),
    TEXT_COLUMN(TokenRow, sandbox),
    TEXT_COLUMN(TokenRow, key),
};

DEFINE_TABLE(table, "sandbox_tokens", columns, TokenRow, token_row_free);

TokenRow *token_row_copy(const TokenRow *row)
{
    return table_copy_row(&table, row);
}

bool store_put_token(Store *store, const TokenRow *row, GError **error)
{
    return table_put(store, &table, (const void *[]){row}, 1, error);
}

GPtrArray *store_tokens(Store *store, const char *sandbox, GError **error)
{
    Clause clause = {"WHERE sandbox = ?1 ORDER BY rowid", {sandbox}};

    return table_select(store, &table, clause, error);
}

GPtrArray *store_all_tokens(Store *store, GError **error)
{
    return table_select(store, &table, (Clause){"", {0}}, error);
}
