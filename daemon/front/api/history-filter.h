/* The filters of a request for events, audit records or usage. They may name what is gone. */
#pragma once

#include "common/ids.h"
#include "daemon/front/api/routes.h"

/* As the caller wrote it. Each may be NULL. */
typedef struct {
    const char *tenant, *sandbox, *task, *since, *until;
} HistoryQuery;

/* The rows for a struct whose member `filter` is a HistoryQuery. */
#define HISTORY_FIELD(struct_, member)               \
    {                                                \
        FIELD(#member, TEXT, struct_, filter.member) \
    }
#define HISTORY_FIELDS(struct_)                                                                    \
    HISTORY_FIELD(struct_, tenant), HISTORY_FIELD(struct_, sandbox), HISTORY_FIELD(struct_, task), \
        HISTORY_FIELD(struct_, since), HISTORY_FIELD(struct_, until)

/* What is 0 or NULL stands for all. */
typedef struct {
    const char *tenant, *task;
    char sandbox[ID_LENGTH + 1]; /* an id or its start */
    int64_t since, until;

    /* A tenant sees nothing of an earlier one that had its name. */
    int64_t visible_since;
} HistoryFilter;

bool history_filter_resolve(Context *context, const HistoryQuery *asked, HistoryFilter *filter,
                            GError **error);
