/* A build's log, in a file without a name. The build's thread writes it, and any may read. */
#pragma once

#include "common/deadline.h"
#include "common/errors.h"
#include "common/message.h"

typedef struct BuildLog BuildLog;

BuildLog *build_log_new(const char *directory, GError **error);
void build_log_free(BuildLog *log);

/* Takes MEMBERS, further ones of the entry, which may be NULL. */
void build_log_add(BuildLog *log, const char *type, const char *text, json_object *members);
void build_log_note(BuildLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a command's output, an entry for each line. */
void build_log_output(BuildLog *log, const char *data, size_t length);

/* Adds at most one entry a second. A TOTAL of 0 is unknown. */
void build_log_progress(BuildLog *log, const char *text, int64_t done, int64_t total);

/* Ends a line of output that lacks its end. */
void build_log_flush(BuildLog *log);

/* Nobody waits for entries after this. */
void build_log_end(BuildLog *log);

/* See build_read_log(). */
json_object *build_log_read(BuildLog *log, int64_t offset, int64_t limit, Deadline deadline);
