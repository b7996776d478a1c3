#include "daemon/guest/budget.h"

bool charge_add(Charge *charge, int64_t bytes, GError **error)
{
    if (!charge)
        return true;
    charge->bytes += bytes;
    return (charge->budget->spent += bytes) <= BUDGET_BYTES ||
           fail(error, ERROR_TOO_LARGE,
                "the listings and collected output under way are too large together: ask for less "
                "at a time, or stream the output");
}

void charge_release(Charge *charge)
{
    charge->budget->spent -= charge->bytes;
    charge->bytes = 0;
}
