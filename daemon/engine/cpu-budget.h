/*
 * How much CPU time an engine has spent on one request.
 *
 * The kernel measures only the whole process, and the code inside cannot be asked. So the time is
 * judged by the engine's answers. An answer is the first output after a request or a WebSocket's
 * message, or the end of a reply. Two amounts must stay within the limit:
 *
 * - The time since the last answer to anybody. That ends a loop which blocks the engine, and one
 *   which runs with no request open. Requests that stay open add nothing to it, and each answer
 *   starts it afresh, so a WebSocket does not pay for the requests beside it.
 * - The time that a request has waited for its first answer, less what was spent while the requests
 *   that were answered meanwhile were open. That ends a loop which lets other requests through.
 *
 * workerd's allocator wakes each second even when nothing runs, which is not charged.
 *
 * The caller does the locking.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The process's CPU clock and a monotonic one, in any one unit. */
typedef struct {
    int64_t cpu, wall;
} CpuReading;

/* One request's. */
typedef struct {
    GList link;
    int64_t mark; /* the budget's `unclaimed` when it last asked, or was answered */
    bool is_asking, was_answered;
} CpuAccount;

/* It starts as zeros. */
typedef struct {
    GQueue accounts; /* oldest first */
    CpuReading last;
    int64_t unclaimed; /* the time so far, less all that answers have accounted for */
    int64_t since_answer;
    bool is_asked; /* a request has begun since the last answer */
} CpuBudget;

/* Forgets all the time up to NOW. No account may be open. */
void cpu_budget_reset(CpuBudget *budget, CpuReading now);

/* The larger of the two amounts. */
int64_t cpu_budget_spent(CpuBudget *budget, CpuReading now);

void cpu_account_open(CpuBudget *budget, CpuAccount *account, CpuReading now);

/* For more input to a request that has been answered. */
void cpu_account_ask(CpuBudget *budget, CpuAccount *account, CpuReading now);
void cpu_account_answer(CpuBudget *budget, CpuAccount *account, CpuReading now);

/* For an unanswered request that the engine has read, which a loop that blocks it could not. It
 * does not pay for earlier requests that were given up. */
void cpu_account_confirm(CpuBudget *budget, const CpuAccount *account);
void cpu_account_close(CpuBudget *budget, CpuAccount *account);
