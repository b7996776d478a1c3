/*
 * The audit trail appends every event to files in which each record holds the hash of the previous
 * one. Any thread may call.
 *
 * Each tenant has two chains, each with its own size limit: one for actions, and one for its
 * guests' traffic. So neither another tenant nor a noisy guest can evict the record of who did
 * what.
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

/* Applies retention, syncs the records, and stores the end of each chain in the database. */
void audit_seal(Audit *audit);

/* Starts a thread that calls audit_seal() every second. */
void audit_start_sealing(Audit *audit);

/* Returns an array with a report on each chain in SCOPE, in the format of docs/audit.md. */
json_object *audit_verify(Audit *audit, const char *scope);
