/* Commands in a guest. */
#pragma once

#include "daemon/guest/call.h"

/* Commands that hutch runs for itself have a tag that starts so, and are not listed. */
#define INTERNAL_TAG "hutch."

typedef struct {
    int64_t rows, cols;
} TerminalSize;

/* Borrows all that it points to. Only `argv` is needed. */
typedef struct {
    json_object *argv; /* an array of strings */
    json_object *env;  /* an object of strings */
    const char *cwd, *user, *tag;
    int64_t timeout_ms;
    bool spares_orphans; /* the time-out lapses when the command exits */
    bool makes_cwd;      /* if it is missing, as root */
    bool keeps_input;
    TerminalSize pty; /* no rows, no pty */
} Command;

typedef struct {
    int code;          /* unless there is a signal */
    int signal;        /* or 0 */
    const char *cause; /* "timeout", "out_of_memory" or NULL */
    bool unsaved;      /* a workspace may have changed */
} Exit;

/* Such as "exit status 1" or "signal: killed". The caller frees it. */
char *exit_describe(const Exit *exit);

typedef struct {
    enum {
        OUTPUT_DATA,
        OUTPUT_GAP,
        OUTPUT_EXIT,    /* last */
        OUTPUT_RUNNING, /* last, for a reader that does not follow */
    } kind;
    Channel channel;
    const char *data; /* valid until the next event */
    int64_t length;   /* of the data or the gap */
    Exit exit;
} OutputEvent;

/* A position in a command's output. */
typedef struct {
    int64_t pid;
    int64_t offset; /* -1 asks for the present end */
    bool follow;
} OutputPosition;

bool guest_start(Caller caller, const Command *command, int64_t *pid, GError **error);

/* These two fill in POSITION, and return a call for guest_next_output(). */
Call *guest_start_attached(Caller caller, const Command *command, OutputPosition *position,
                           GError **error);
Call *guest_attach(Caller caller, OutputPosition *position, GError **error);
bool guest_next_output(Call *call, OutputEvent *event, GError **error);

/* Runs COMMAND to its end, and drops its output. */
bool guest_run(Caller caller, const Command *command, Exit *exit, GError **error);

/* Returns a call for call_write() and call_finish(). */
Call *guest_open_input(Caller caller, int64_t pid, bool close_after, GError **error);

bool guest_signal(Caller caller, int64_t pid, int signal, GError **error);
bool guest_resize(Caller caller, int64_t pid, TerminalSize size, GError **error);

typedef struct {
    int64_t pid;
    json_object *argv, *env; /* strings only */
    char *cwd, *user, *tag;
    bool pty;
    int64_t started_ms;
    bool ended;
    Exit exit;
} ProcessEntry;

/* An array that owns its ProcessEntries. */
GPtrArray *guest_list_processes(Caller caller, GError **error);
