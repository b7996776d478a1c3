/* The options of a worker's version. They are stored as a JSON object, spelled as in /v1. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

typedef struct {
    json_object *object; /* from which the next five are borrowed; each of those may be NULL */
    json_object *env, *secrets, *network, *workspaces, *outbound;
    int64_t memory_mb, cpu_time_ms; /* 0 for an isolate's default */
    int64_t idle_timeout_ms, max_isolates;
    bool is_fresh, is_public;
} WorkerOptions;

/* Moves the options out of BODY, and checks their form. Returns the text to store, without the
 * members that say nothing, for the caller to free. */
char *worker_options_take(json_object *body, GError **error);

/* Reads such a text, and fills in the defaults. */
WorkerOptions worker_options_parse(const char *text);
void worker_options_clear(WorkerOptions *options);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerOptions, worker_options_clear)

/* A new object of them, in which `variables` has the names of `env` in its place. */
json_object *worker_options_describe(const char *text);
