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
    bool is_unchanged; /* so `incoming` is the base, if that is known */
    bool is_denied;
    bool is_own;     /* since the base, none but this sandbox has changed the path */
    bool is_repeat;  /* an unanswered exchange has offered just this, and it was put aside */
    bool in_unit;    /* and so never merged */
    bool is_settled; /* with its unit */
} Change;

/* Files that make sense only together. */
typedef struct {
    char *path;  /* of a folder, or of a database */
    GStrv roots; /* that and the database's side files. All beneath them belongs to it. */
    bool is_folder;
} Unit;

/* Finds units in some trees. */
typedef struct Units Units;

struct Merge {
    Revision *revision;
    View *view;
    MergeMode mode;
    char *commands; /* that may have made the changes, one to a line, or NULL */
    bool read_only;
    const _Atomic Deadline *limit; /* or NULL */
    Deadline comparing;            /* after which contents that differ are a conflict */

    GTree *changes;     /* by path, so that a folder precedes its contents */
    Version *origin;    /* what the incoming side has where it has no change, or NULL if unknown */
    GHashTable *copies; /* by the path of a conflict, where the losing side went */
    int last_attempt;   /* to name a copy, for any path */
    GArray *notices;    /* that wait for the commit */
    int64_t untold;     /* past the most of those */
    bool has_untold_conflict;

    /* The rest is of an exchange with a guest. */
    NoticeSink notify;
    void *context;
    int64_t id;
    uint64_t stamp;
    GArray *unanswered; /* ids. A guest that names none, not even this one, predates them. */
    json_object *resent;
    bool needs_more; /* than was in `resent` */
    bool has_version;
};

/* Whether they have the same kind, mode and contents. A guest does not choose owners. */
bool nodes_alike(const Node *a, const Node *b);

/* merge-changes.c */

void merge_init(Merge *merge, Revision *revision, MergeMode mode);
void merge_clear(Merge *merge);

/* The result is the merge's, and has only its path. It replaces one for the same path. */
Change *merge_add_change(Merge *merge, const char *path);
bool merge_may_write(const Merge *merge, const char *path);
bool merge_check_time(const Merge *merge, GError **error);

/* Notes a conflict. WHAT ends where the name of COPY, which may be NULL, belongs. */
void merge_report_conflict(Merge *merge, const char *path, const char *copy, const char *what);

/* Puts NODE where PATH would be, were its first LENGTH bytes those of a conflict's copy. */
bool merge_put_aside(Merge *merge, const char *path, size_t length, Node node, GError **error);

/* Edits the revision for all the changes that are not settled. */
bool merge_apply(Merge *merge, GError **error);
void merge_tell(Merge *merge, NoticeSink notify, void *context);

/* merge-contents.c. Each sets its bool only if it can tell within its bounds. */

bool merge_files(Merge *merge, const Change *change, Node present, Node *merged, bool *is_merged,
                 GError **error);

typedef enum {
    SIDE_BASE,
    SIDE_INCOMING,
    SIDE_PRESENT,
} Side;

/* Whether two sides of a unit differ only in what a reader rewrites. MEMBERS are its Changes. */
bool merge_compare_unit(Merge *merge, const Unit *unit, const GPtrArray *members, Side a, Side b,
                        bool *is_same, GError **error);

/* merge-bases.c */

/* Finds the base of each change from its token. */
bool merge_find_bases(Merge *merge, GError **error);

/* Records in the version what was offered, wherever something else became of it. */
void merge_attach_receipts(Merge *merge);

/* merge-units.c */

/* Looks in the merge's changes, in its origin, and in ROOT. Those must outlast it. */
Units *units_new(Merge *merge, Folder *root);
void units_free(Units *units);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Units, units_free)

/* The unit that PATH is part of, which stays theirs, or NULL. */
const Unit *units_find(Units *units, const char *path);

/* merge-unit-changes.c */

/* The units in which something has changed. Adds a change for each path in those at which only the
 * present side has changed. */
GPtrArray *merge_gather_units(Merge *merge, Units *units, GError **error);

/* Once the bases are known, decides what becomes of each of those units. */
bool merge_settle_units(Merge *merge, const GPtrArray *gathered, GError **error);
