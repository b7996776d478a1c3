/* What the merge files in this directory share. */
#pragma once

#include "daemon/service/workspace/merge.h"
#include "daemon/service/workspace/private.h"

/* What the incoming side has at one path. */
typedef struct {
    char *path;
    Node base, incoming;
    uint64_t token; /* of the base, as the guest has it */
    bool has_base;
    bool is_unchanged; /* `incoming` equals the base, if that is known */
    bool is_denied;
    bool is_own;     /* only this sandbox has changed the path since the base */
    bool is_repeat;  /* an unanswered exchange offered the same, and it became a conflict copy */
    bool in_unit;    /* part of a unit, so never merged on its own */
    bool is_settled; /* already handled with its unit */
} Change;

/* A unit is a set of files that are valid only together, such as a database and its log. */
typedef struct {
    char *path;  /* of a folder, or of a database */
    GStrv roots; /* the path and a database's side files, with everything beneath them */
    bool is_folder;
} Unit;

/* Finds and caches the units in a merge's trees. */
typedef struct Units Units;

struct Merge {
    Revision *revision;
    View *view;
    MergeMode mode;
    char *commands; /* that may have made the changes, one to a line, or NULL */
    bool read_only;
    const _Atomic Deadline *limit; /* or NULL */
    Deadline compare_deadline;     /* after this, files that differ are a conflict */

    GTree *changes;          /* by path, so that a folder precedes its contents */
    Version *origin;         /* the incoming side's unchanged files, or NULL if unknown */
    GHashTable *copies;      /* the path of each conflict copy, by the conflict's path */
    int last_attempt;        /* the last suffix that was tried for a conflict copy */
    GArray *notices;         /* held until the commit */
    int64_t omitted_notices; /* the number of notices beyond MAX_NOTICES */
    bool has_omitted_conflict;

    /* The remaining members are used only in an exchange with a guest. */
    NoticeSink notify;
    void *context;
    int64_t id;
    uint64_t stamp;
    GArray *unanswered; /* ids; empty if the guest's agent is too old to send them */
    json_object *resent;
    bool needs_more; /* the guest must resend more than `resent` named */
    bool has_version;
};

/* Whether two nodes have the same kind, mode and contents. Owners are ignored, because a guest does
 * not choose them. */
bool nodes_alike(const Node *a, const Node *b);

/* merge-changes.c */

void merge_init(Merge *merge, Revision *revision, MergeMode mode);
void merge_clear(Merge *merge);

/* Adds a change with only its path set, replacing any earlier one for that path. The merge owns
 * it. */
Change *merge_add_change(Merge *merge, const char *path);
bool merge_may_write(const Merge *merge, const char *path);
bool merge_check_time(const Merge *merge, GError **error);

/* Records a conflict. The name of COPY, which may be NULL, is appended to the message WHAT. */
void merge_report_conflict(Merge *merge, const char *path, const char *copy, const char *what);

/* Writes NODE into a conflict copy: the first LENGTH bytes of PATH are replaced by the copy's
 * name. */
bool merge_put_conflict_copy(Merge *merge, const char *path, size_t length, Node node,
                             GError **error);

/* Applies to the revision all changes that were not settled with a unit. */
bool merge_apply(Merge *merge, GError **error);
void merge_send_notices(Merge *merge, NoticeSink notify, void *context);

/* merge-contents.c. Each sets its bool result only if it can decide within the size and time
 * limits. */

bool merge_files(Merge *merge, const Change *change, Node present, Node *merged, bool *is_merged,
                 GError **error);

typedef enum {
    SIDE_BASE,
    SIDE_INCOMING,
    SIDE_PRESENT,
} Side;

/* Whether two sides of a unit differ only in bytes that a reader rewrites. MEMBERS are the unit's
 * Changes. */
bool merge_compare_unit(Merge *merge, const Unit *unit, const GPtrArray *members, Side a, Side b,
                        bool *is_same, GError **error);

/* merge-bases.c */

/* Finds the base of each change from its token. */
bool merge_find_bases(Merge *merge, GError **error);

/* Attaches a receipt to the version for each offered change that was not stored as offered. */
void merge_attach_receipts(Merge *merge);

/* merge-units.c */

/* Searches the merge's changes, its origin and ROOT, all of which must outlive the result. */
Units *units_new(Merge *merge, Folder *root);
void units_free(Units *units);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Units, units_free)

/* Returns the unit that PATH is part of, which UNITS owns, or NULL. */
const Unit *units_find(Units *units, const char *path);

/* merge-unit-changes.c */

/* Returns the units in which something has changed. Adds a change for each of their paths that only
 * the present side has changed. */
GPtrArray *merge_gather_units(Merge *merge, Units *units, GError **error);

/* Resolves each of those units. The bases must be known. */
bool merge_settle_units(Merge *merge, const GPtrArray *gathered, GError **error);
