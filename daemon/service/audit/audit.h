/*
 * The audit trail: every event, appended to files in which each record holds the hash of the one
 * before. Any thread may call.
 *
 * Each tenant has two chains with a size limit each: one for actions, and one for the traffic that
 * its guests cause. So neither another tenant nor a chatty guest can push out who did what.
 */
#pragma once

#include "daemon/service/event/events.h"
#include "daemon/store/store.h"

typedef struct Audit Audit;

typedef struct {
    const char *state_dir;
    int64_t keep_ms;
    int64_t max_bytes; /* of each chain */
} AuditOptions;

/* Records EVENTS from now on. */
Audit *audit_open(Store *store, Events *events, const AuditOptions *options, GError **error);

/* Applies the retention, puts the records on disk, and notes in the database where each chain ends.
 */
void audit_seal(Audit *audit);

/* Starts a thread that does so every second. */
void audit_start_sealing(Audit *audit);

/* An array with a report on each chain in SCOPE, as docs/audit.md has it. */
json_object *audit_verify(Audit *audit, const char *scope);
