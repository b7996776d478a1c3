/*
 * What the files in this directory share.
 *
 * A trail is a directory of segments, each named after the number of its first record. A record is
 * written at once, so it outlives the daemon, and synced within a second, so nobody waits for the
 * disk. Only then does the seal in the database move on: what a seal covers must be there.
 */
#pragma once

#include "common/scope.h"
#include "daemon/service/audit/audit.h"
#include "daemon/service/audit/record.h"

#define OPERATORS_DIRECTORY "@operator"
#define FILE_LOSSES "@losses"
#define ACTIONS "/actions"
#define TRAFFIC "/traffic"

typedef struct {
    int64_t first;
    int64_t bytes;
    int64_t written_at;
} Segment;

/* It lasts as long as the daemon. Its first three members never change. */
typedef struct {
    char *name; /* TENANT/KIND */
    char *tenant, *directory;

    GArray *segments;
    int64_t segment_begun_at; /* the last one, if this daemon began it */
    int64_t first;
    ChainLink last;
    int64_t lost; /* events that could not be written, and have not been reported */

    int64_t sealed_first, sealed_last; /* under the seal's lock */
} Trail;

typedef struct Losses Losses;

struct Audit {
    AuditOptions options;
    Store *store;
    Events *events;
    char *directory;

    GMutex sealing;    /* taken before the next */
    GMutex lock;       /* of all the trails; never held across a sync */
    GPtrArray *trails; /* only grows */
    GHashTable *by_name;
    Losses *losses;
};

/* audit.c */

/* What a guest can cause at will. It ends in NULL. */
extern const char *const traffic_types[];

/* Finds or makes it. Needs the lock. */
Trail *trail_named(Audit *audit, const char *name);

char *trail_segment_path(const Trail *trail, int64_t first);

/* These take the lock. */
Trail *audit_trail_at(Audit *audit, guint index); /* or NULL, past the last */
GArray *trail_copy_segments(Audit *audit, const Trail *trail);
int64_t trail_last(Audit *audit, const Trail *trail);

/* Emits an event about the trail itself. Takes DETAILS. */
void trail_report(Audit *audit, const Trail *trail, const char *type, json_object *details);

/* losses.c */

/* Takes up the counts that the last daemon left. */
bool losses_open(Audit *audit, GError **error);

/* Changes the trail's `lost` by COUNT, also on disk. Needs the lock. */
void losses_add(Audit *audit, Trail *trail, int64_t count);
void losses_sync(Audit *audit);

/* seal.c */

/* Emits audit.lost if the trail has losses. They count as reported once that is recorded. */
void trail_report_losses(Audit *audit, Trail *trail);

/* recovery.c */

/* The segments that are on disk. */
GArray *trail_list_segments(const Trail *trail);
bool audit_recover(Audit *audit, GError **error);
