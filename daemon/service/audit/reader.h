/* Reads the trails, merged in time order. A writer never waits for a reader. */
#pragma once

#include "daemon/service/audit/audit.h"

/* Its strings must outlive the reader. A member that is 0 or NULL does not filter. */
typedef struct {
    const char *tenant;       /* "" for the operator's own */
    bool with_administration; /* also what the operator did to that tenant */
    const char *sandbox;      /* a prefix of an id */
    const char *key, *task;
    const char *types; /* comma-separated; "network" stands for all "network.*" */
    int64_t since, until;
    int64_t last; /* start with this many of the latest records */
    bool follow;  /* also read what is recorded later */
} AuditQuery;

/* A reader belongs to one thread. */
typedef struct AuditReader AuditReader;

AuditReader *audit_reader_new(Audit *audit, const AuditQuery *query);
void audit_reader_free(AuditReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuditReader, audit_reader_free)

/* Returns the next record, which the caller owns, or NULL if there is none yet. */
json_object *audit_reader_next(AuditReader *reader);
