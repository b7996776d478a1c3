/* Merges two changes to one text. It knows nothing of workspaces. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * How a file is believed to be written. Bytes alone cannot tell two who append the same line from
 * two who make the same edit, or two who start a log from two who each write a new file, and the
 * guest's kernel does not report O_APPEND. Each of these allows what the one before it does.
 */
typedef enum {
    WRITTEN_WHOLE,      /* nothing but git's merge applies */
    WRITTEN_SOMEHOW,    /* different lines that both add at the end all stay */
    WRITTEN_AS_LIST,    /* and so do equal ones */
    WRITTEN_AS_RECORDS, /* also in a new file, unless one side is a copy of the other */
    WRITTEN_AS_LOG,     /* whatever is added at the end stays */
} Written;

/* Judges by the file's name, and by what COMMAND, which may be NULL, says it does to that name. */
Written text_guess_written(const char *path, const char *command);

typedef struct {
    GBytes *base, *incoming, *present;
    Written written;
    bool is_undo;
} TextMerge;

/* The merged text, as an array of GBytes to be joined, or NULL for a conflict. Appends take linear
 * time and no memory. Other changes conflict if the text is too large to compare quickly. */
GPtrArray *text_merge(const TextMerge *merge);
