/*
 * A worker's log, in a file of JSON lines and the one before it. Any thread may call.
 *
 * It keeps at least the last WORKER_LOG_FILE_BYTES. Nothing is synced, so it outlasts hutchd but
 * perhaps not the host.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

enum {
    WORKER_LOG_FILE_BYTES = 1024 * 1024,
    /* After a burst of a file's size, what comes faster is dropped and counted. */
    WORKER_LOG_BYTES_PER_SECOND = 256 * 1024,
};

typedef struct WorkerLog WorkerLog;

/* Its files are named after ID, and are made at the first entry. */
WorkerLog *worker_log_new(const char *directory, const char *id);
void worker_log_free(WorkerLog *log);

typedef struct {
    int64_t version;
    const char *isolate; /* its id, or NULL */
    const char *level;
    const char *text;
    bool is_from_hutch; /* and so is never dropped */
    const char *guard;  /* for access.h, or NULL if any reader may see it */
} WorkerLogEntry;

void worker_log_add(WorkerLog *log, const WorkerLogEntry *entry);

/* Deletes its files, and drops later entries. */
void worker_log_remove(WorkerLog *log);

/* It belongs to one thread, and must not outlast the log. */
typedef struct WorkerLogReader WorkerLogReader;

/* Starts at the LAST entries or, with -1, at the oldest. */
WorkerLogReader *worker_log_reader_new(WorkerLog *log, int64_t last);
void worker_log_reader_free(WorkerLogReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerLogReader, worker_log_reader_free)

/* The next entry as {time, level, version, isolate, source, text, guard}, which the caller owns, or
 * NULL at the end of what the log held when the reader was made or last caught up. */
json_object *worker_log_reader_next(WorkerLogReader *reader);
void worker_log_reader_catch_up(WorkerLogReader *reader);
