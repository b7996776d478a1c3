/* Makes an isolate serve a bundle's `fetch` handler at ENGINE_FETCH, and reads what that logs. */
#pragma once

#include "common/http-reader.h"
#include "daemon/service/bundle/bundle.h"
#include "daemon/service/session.h"

/*
 * Evaluates BUNDLE with the sandbox's variables. Call it once, for an isolate that has run nothing.
 * If the code throws, or has no handler, it fails with ERROR_INVALID and says why, with the user's
 * file and line. What the code prints meanwhile waits for the log's reader, so start that first.
 *
 * Afterwards requests reach the handler unchanged. If it throws, the error is logged, and the reply
 * is a 500 with a fixed text and the header HANDLER_FAILED_HEADER.
 */
bool handler_load(Session *session, Bundle *bundle, GError **error);

#define HANDLER_FAILED_HEADER "Hutch-Handler-Failed"

/* Whether REPLY is the engine's own, for a request that it has cancelled. The shim never learns of
 * that, and so cannot log it. */
bool handler_was_cancelled(const HttpHead *reply);

/* Waits until every promise given to waitUntil() has settled, but not past DEADLINE. */
void handler_await_background(Engine *engine, Deadline deadline);

typedef struct {
    const char *level; /* "debug", "log", "info", "warn" or "error" */
    const char *text;  /* UTF-8 without a last newline; it may have several lines */
} LogEntry;

enum {
    MAX_LOG_ENTRY_BYTES = 64 * 1024 /* what is longer comes as several entries */
};

typedef void (*LogSink)(const LogEntry *entry, void *context);

/* The only reader of an engine's output. One thread at a time may use it. */
typedef struct HandlerLog HandlerLog;

HandlerLog *handler_log_new(Engine *engine);
void handler_log_free(HandlerLog *log);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HandlerLog, handler_log_free)

/* Call it whenever engine_output_fd() is readable. It reads once, never blocks, and gives SINK each
 * entry that is complete. Returns false once the process is gone and all has been read. */
bool handler_log_read(HandlerLog *log, LogSink sink, void *context);
