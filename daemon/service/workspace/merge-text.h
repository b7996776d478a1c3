/* A three-way merge of text. It does not depend on workspaces. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * A guess at how programs write a file. The bytes do not show whether two writers appended the same
 * line or made the same edit, nor whether they both started a log or both wrote a new file, and the
 * guest's kernel does not report O_APPEND. Each pattern allows everything that the previous one
 * does.
 */
typedef enum {
    WRITTEN_WHOLE,      /* nothing but git's merge applies */
    WRITTEN_SOMEHOW,    /* different lines that both sides append are all kept */
    WRITTEN_AS_LIST,    /* equal appended lines are kept too */
    WRITTEN_AS_RECORDS, /* also in a new file, unless the sides are copies */
    WRITTEN_AS_LOG,     /* everything that is appended is kept */
} WritePattern;

/* Guesses from the file's name, and from how COMMAND, which may be NULL, opens that name. */
WritePattern text_guess_write_pattern(const char *path, const char *command);

typedef struct {
    GBytes *base, *incoming, *present;
    WritePattern written;
    bool is_undo;
} TextMerge;

/* Returns the merged text as an array of GBytes to concatenate, or NULL for a conflict. Appends
 * take linear time and no extra memory. Other changes conflict if the text is too large to compare
 * quickly. */
GPtrArray *text_merge(const TextMerge *merge);
