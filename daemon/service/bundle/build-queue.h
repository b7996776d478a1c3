/*
 * Limits how many builds run at once. They start in the order of their coming, but a tenant's
 * builds join that order only as many at a time as fill half of the slots. Any thread may call.
 */
#pragma once

#include "common/errors.h"

typedef struct BuildQueue BuildQueue;
typedef struct BuildSlot BuildSlot;

BuildQueue *build_queue_new(unsigned slots);

/* Waits for a slot. TENANT must outlast it, and is NULL or "" for the operator. */
BuildSlot *build_queue_enter(BuildQueue *queue, const char *tenant, int cancel_fd, GError **error);
void build_queue_leave(BuildSlot *slot);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildSlot, build_queue_leave)
