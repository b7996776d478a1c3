/* Reading the trails, merged in the order of time. No writer ever waits for a reader. */
#pragma once

#include "daemon/service/audit/audit.h"

/* Borrowed for as long as the reader lasts. What is 0 or NULL does not filter. */
typedef struct {
    const char *tenant;       /* "" for the operator's own */
    bool with_administration; /* also what the operator did to that tenant */
    const char *sandbox;      /* the start of an id */
    const char *key, *task;
    const char *types; /* between commas; "network" stands for all "network.*" */
    int64_t since, until;
    int64_t last; /* begin with so many of the latest */
    bool follow;  /* also read what is recorded later */
} AuditQuery;

/* It belongs to one thread. */
typedef struct AuditReader AuditReader;

AuditReader *audit_reader_new(Audit *audit, const AuditQuery *query);
void audit_reader_free(AuditReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuditReader, audit_reader_free)

/* The next record, which is the caller's, or NULL if there is none now. */
json_object *audit_reader_next(AuditReader *reader);
