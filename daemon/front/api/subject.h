/* Whose past a request asks about, and what part of it. It may name what is long gone. */
#pragma once

#include "common/ids.h"
#include "daemon/front/api/routes.h"

/* As the caller wrote it. Each may be NULL. */
typedef struct {
    const char *tenant, *sandbox, *task, *since, *until;
} SubjectQuery;

/* The rows for a struct whose member `subject` is a SubjectQuery. */
#define SUBJECT_FIELD(struct_, member)                \
    {                                                 \
        FIELD(#member, TEXT, struct_, subject.member) \
    }
#define SUBJECT_FIELDS(struct_)                                                                    \
    SUBJECT_FIELD(struct_, tenant), SUBJECT_FIELD(struct_, sandbox), SUBJECT_FIELD(struct_, task), \
        SUBJECT_FIELD(struct_, since), SUBJECT_FIELD(struct_, until)

/* What is 0 or NULL stands for all. */
typedef struct {
    const char *tenant, *task;
    char sandbox[ID_LENGTH + 1]; /* an id or its start */
    int64_t since, until;

    /* A tenant sees nothing of an earlier one that had its name. */
    int64_t visible_since;
} Subject;

bool subject_find(Context *context, const SubjectQuery *asked, Subject *subject, GError **error);
