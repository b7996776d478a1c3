/* Reads the members of a JSON body, or a query's parameters, into a struct, by a table. */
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
    FIELD_VARIABLES, /* the same, with names that an environment can hold */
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

/* What is absent or null leaves its member of TARGET alone, and what the table lacks is an error.
 * The texts and objects are borrowed from the source. */
bool fields_read(json_object *body, const Field *fields, void *target, GError **error);

/* The same for a query, in which every value is a string. */
bool fields_read_query(json_object *query, const Field *fields, void *target, GError **error);

/* The strings of a FIELD_TEXTS, which may be NULL, ending in NULL. Free only the array. */
const char **fields_texts(json_object *texts);
