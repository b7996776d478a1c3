/*
 * What a template has run in a guest before anybody uses it. The commands are a tenant's, and so is
 * the agent by then, so the host keeps every deadline itself.
 */
#pragma once

#include "daemon/guest/guest.h"
#include "daemon/service/template/template.h"

enum {
    WARM_TIMEOUT_MS = 360 * 1000 /* importing pandas on a busy, emulating host takes minutes */
};

/* Who waits for a start. */
typedef struct {
    int cancel_fd; /* as in a Caller */
    Deadline leaves_at;
    void (*log)(void *context, const char *line); /* may be NULL */
    void *context;
} Progress;

#define NO_PROGRESS (&(Progress){.cancel_fd = -1, .leaves_at = DEADLINE_NEVER})

/* Waits that long, and fails with ERROR_CANCELLED as soon as the progress has gone. */
bool progress_wait(const Progress *progress, int milliseconds, GError **error);
void progress_log(const Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Starts the template's `start`, and runs its `ready` until that succeeds. It may lack either.
 * ENV, unless it is NULL, replaces the template's. An error quotes what both last printed. */
bool startup_start(Guest *guest, const Template *template, json_object *env,
                   const Progress *progress, GError **error);

/* Runs its `warm`. A command that fails, as in a shape too small for it, only leaves the guest
 * colder. */
bool startup_warm(Guest *guest, const Template *template, const Progress *progress, GError **error);

/* The first command after a restore is ten times slower than the next, so it is not the user's. */
void startup_rehearse(Guest *guest, const Template *template, const Progress *progress);
