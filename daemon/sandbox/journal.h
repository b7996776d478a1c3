/*
 * What has happened to a sandbox. Its birth and its end are read from its row. What lies between is
 * kept in memory, the latest JOURNAL_MAX_ENTRIES of it, while it lives. Any thread may call.
 */
#pragma once

#include "daemon/sandbox/sandbox.h"

enum {
    JOURNAL_MAX_ENTRIES = 1000,
    JOURNAL_MAX_TEXT = 240,
};

typedef struct {
    int64_t time;
    const char *topic;           /* "sandbox" or "process" */
    char text[JOURNAL_MAX_TEXT]; /* cut between characters */
} JournalEntry;

/* A change to the sandbox, which goes to the daemon's log too. */
void journal_announce(Sandbox *sandbox, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* What a process did, which is its tenant's business alone. */
void journal_note_process(Sandbox *sandbox, int64_t pid, const char *what, const char *detail);

/* An array of JournalEntries, oldest first. */
GArray *journal_read(Sandbox *sandbox);
