/*
 * What the files in this directory share.
 *
 * A trail is a directory of segments, each named after the number of its first record. A record is
 * written immediately, so it survives a crash of the daemon, and is synced within a second, so no
 * caller waits for the disk. The seal in the database advances only after that sync, so every
 * record that a seal covers must exist.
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

/* A trail lives as long as the daemon. Its first three members never change. */
typedef struct {
    char *name; /* TENANT/KIND */
    char *tenant, *directory;

    GArray *segments;
    int64_t segment_begun_at; /* of the last segment, if this daemon began it */
    int64_t first;
    ChainLink last;
    int64_t lost; /* events that could not be written, and have not been reported */

    int64_t sealed_first, sealed_last; /* guarded by `sealing` */
} Trail;

typedef struct Losses Losses;

struct Audit {
    AuditOptions options;
    Store *store;
    Events *events;
    char *directory;

    GMutex sealing;    /* taken before `lock` */
    GMutex lock;       /* of all the trails; never held across a sync */
    GPtrArray *trails; /* only grows */
    GHashTable *by_name;
    Losses *losses;
};

/* audit.c */

/* The event types that a guest can cause at will. The list ends in NULL. */
extern const char *const traffic_types[];

/* Finds or creates the trail. Needs the lock. */
Trail *trail_named(Audit *audit, const char *name);

char *trail_segment_path(const Trail *trail, int64_t first);

/* These take the lock. */
Trail *audit_trail_at(Audit *audit, guint index); /* or NULL, past the last */
GArray *trail_copy_segments(Audit *audit, const Trail *trail);
int64_t trail_last(Audit *audit, const Trail *trail);

/* Emits an event about the trail itself. Takes DETAILS. */
void trail_report(Audit *audit, const Trail *trail, const char *type, json_object *details);

/* losses.c */

/* Loads the counts that the previous daemon left. */
bool losses_open(Audit *audit, GError **error);

/* Changes the trail's `lost` by COUNT, also on disk. Needs the lock. */
void losses_add(Audit *audit, Trail *trail, int64_t count);
void losses_sync(Audit *audit);

/* seal.c */

/* Emits audit.lost if the trail has lost events. They count as reported once that event is
 * recorded. */
void trail_report_losses(Audit *audit, Trail *trail);

/* recovery.c */

/* The segments that are on disk. */
GArray *trail_list_segments(const Trail *trail);
bool audit_recover(Audit *audit, GError **error);
