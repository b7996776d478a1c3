#include "daemon/engine/cpu-budget.h"

enum {
    /* A process may use one part in this many of a core for free. An idle one uses a ninth of that.
     */
    FREE_SHARE = 2000
};

static void advance(CpuBudget *budget, CpuReading now)
{
    int64_t growth =
        MAX(0, now.cpu - budget->last.cpu - (now.wall - budget->last.wall) / FREE_SHARE);

    budget->last = now;
    budget->unclaimed += growth;
    budget->since_answer += growth;
}

void cpu_budget_reset(CpuBudget *budget, CpuReading now)
{
    *budget = (CpuBudget){.last = now};
}

/* Of the requests that have had no answer, the oldest has the lowest mark. */
int64_t cpu_budget_spent(CpuBudget *budget, CpuReading now)
{
    advance(budget, now);
    for (const GList *link = budget->accounts.head; link; link = link->next) {
        const CpuAccount *account = link->data;

        if (!account->was_answered)
            return MAX(budget->since_answer, budget->unclaimed - account->mark);
    }
    return budget->since_answer;
}

/* A request does not pay for the work before it. But only the first after an answer starts afresh,
 * or a client that kept trying again would keep a loop alive. */
void cpu_account_open(CpuBudget *budget, CpuAccount *account, CpuReading now)
{
    advance(budget, now);
    if (!budget->is_asked)
        budget->since_answer = 0;
    budget->is_asked = true;
    *account = (CpuAccount){{.data = account}, budget->unclaimed, .is_asking = true};
    g_queue_push_tail_link(&budget->accounts, &account->link);
}

void cpu_account_ask(CpuBudget *budget, CpuAccount *account, CpuReading now)
{
    advance(budget, now);
    account->mark = budget->unclaimed;
    account->is_asking = true;
}

/* It claims all the time since its mark, which the others then no longer count. */
void cpu_account_answer(CpuBudget *budget, CpuAccount *account, CpuReading now)
{
    advance(budget, now);
    budget->unclaimed = account->mark;
    for (const GList *link = budget->accounts.head; link; link = link->next) {
        CpuAccount *other = link->data;

        other->mark = MIN(other->mark, budget->unclaimed);
    }
    budget->since_answer = 0;
    budget->is_asked = account->is_asking = false;
    account->was_answered = true;
}

void cpu_account_confirm(CpuBudget *budget, const CpuAccount *account)
{
    budget->since_answer = MIN(budget->since_answer, budget->unclaimed - account->mark);
}

void cpu_account_close(CpuBudget *budget, CpuAccount *account)
{
    g_queue_unlink(&budget->accounts, &account->link);
}
