/*
 * Options, described in tables. Their values are checked and gathered in one JSON object, under
 * the names and in the units of the API, so that most go into a request as they are.
 */
#pragma once

#include "common/message.h"

#include <glib.h>

/* Checks TEXT, which is NULL for a flag, and stores it as MEMBER of VALUES. */
typedef bool OptionReader(const char *text, json_object *values, const char *member,
                          GError **error);

/* A table of options ends in a zeroed entry. Options are read in the table's order, not in the
 * order typed. */
typedef struct {
    const char *name;
    char letter;
    const char *placeholder; /* NULL for a flag */
    OptionReader *read;
    const char *member;
    const char *help;
} Option;

OptionReader read_flag;
OptionReader read_text;
OptionReader read_count;
OptionReader read_bytes;
OptionReader read_megabytes;
OptionReader read_duration;
OptionReader read_signal;

/* This adds to an array of strings. */
OptionReader read_repeated;

/* These add to an object of strings. */
OptionReader read_pair;
OptionReader read_variable;
OptionReader read_variable_file;

/* Puts into BODY those of VALUES that came from the table OPTIONS. */
void options_copy(const Option *options, json_object *values, json_object *body);
