#include "daemon/runtime/vm/agent/budget.h"

bool tab_charge(Tab *tab, int64_t bytes, GError **error)
{
    if (!tab)
        return true;
    tab->bytes += bytes;
    return (tab->budget->spent += bytes) <= BUDGET_BYTES ||
           fail(error, ERROR_TOO_LARGE,
                "the listings and collected output under way are too large together: ask for less "
                "at a time, or stream the output");
}

void tab_settle(Tab *tab)
{
    tab->budget->spent -= tab->bytes;
    tab->bytes = 0;
}
