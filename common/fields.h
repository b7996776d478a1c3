/* Reads the members of a JSON body, or a query's parameters, into a struct that a table
 * describes. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

#include <stddef.h>

typedef enum {
    FIELD_INT,       /* int64_t, from `least` to `most` */
    FIELD_BOOL,      /* bool */
    FIELD_TEXT,      /* const char *, not empty */
    FIELD_CHOICE,    /* int: the index in `choices` */
    FIELD_TEXTS,     /* json_object *: an array of one or more strings */
    FIELD_TEXT_MAP,  /* json_object *: an object of strings */
    FIELD_VARIABLES, /* as FIELD_TEXT_MAP, with names valid in an environment */
    FIELD_OBJECT,    /* a struct, read by `members` */
    FIELD_ANY,       /* json_object * */
} FieldType;

/* A table ends with an empty Field. */
typedef struct Field {
    const char *name;
    size_t offset;
    FieldType type;
    bool required;
    bool may_be_empty; /* an empty string or array counts as absent */
    int64_t least, most;
    const char *const *choices;
    const struct Field *members;
} Field;

#define FIELD(key, type_, struct_, member) \
    .name = (key), .type = FIELD_##type_, .offset = offsetof(struct_, member)

/* A member that is absent or null leaves TARGET unchanged. A member that the table does not list is
 * an error. Strings and objects are borrowed from BODY. */
bool fields_read(json_object *body, const Field *fields, void *target, GError **error);

/* As fields_read(), for a query, in which every value is a string. */
bool fields_read_query(json_object *query, const Field *fields, void *target, GError **error);

/* Returns the strings of a FIELD_TEXTS, which may be NULL, as a NULL-terminated array. Free only
 * the array. */
const char **fields_texts(json_object *texts);
