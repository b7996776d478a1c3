/* The options of a worker's version. They are stored as a JSON object, spelled as in /v1. */
#pragma once

#include "common/fields.h"
#include "daemon/service/template/template.h"

enum {
    MAX_WORKER_IDLE_TIMEOUT_MS = 60 * 60 * 1000,
    MAX_WORKER_ISOLATES = 1000,
};

typedef struct {
    json_object *object; /* from which the next five are borrowed; each of those may be NULL */
    json_object *env, *secrets, *network, *workspaces, *outbound;
    int64_t memory_mb, cpu_time_ms; /* 0 for an isolate's default */
    int64_t idle_timeout_ms, max_isolates;
    bool is_fresh, is_public;
} WorkerOptions;

/* The rows for a table of STRUCT, which has WorkerOptions called `options`. The rest is checked as
 * for any isolate, when one is created. */
/* clang-format off */
#define WORKER_OPTION_FIELDS(struct_)                                                              \
    {FIELD("env", VARIABLES, struct_, options.env)},                                               \
    {FIELD("secrets", TEXTS, struct_, options.secrets), .may_be_empty = true},                     \
    {FIELD("network", ANY, struct_, options.network)},                                             \
    {FIELD("workspaces", ANY, struct_, options.workspaces)},                                       \
    {FIELD("outbound", TEXT_MAP, struct_, options.outbound)},                                      \
    {FIELD("memory_mb", INT, struct_, options.memory_mb),                                          \
     .least = MIN_MEMORY_MB, .most = MAX_MEMORY_MB},                                               \
    {FIELD("cpu_time_ms", INT, struct_, options.cpu_time_ms), .least = 1, .most = INT32_MAX},      \
    {FIELD("idle_timeout_ms", INT, struct_, options.idle_timeout_ms),                              \
     .least = 1, .most = MAX_WORKER_IDLE_TIMEOUT_MS},                                              \
    {FIELD("max_isolates", INT, struct_, options.max_isolates),                                    \
     .least = 1, .most = MAX_WORKER_ISOLATES},                                                     \
    {FIELD("fresh", BOOL, struct_, options.is_fresh)},                                             \
    {FIELD("public", BOOL, struct_, options.is_public)}
/* clang-format on */

/* The text to store of a BODY that such a table has read. It has the options that say something,
 * and the caller frees it. */
char *worker_options_text(json_object *body);

/* Reads such a text, and fills in the defaults. */
WorkerOptions worker_options_parse(const char *text);
void worker_options_clear(WorkerOptions *options);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerOptions, worker_options_clear)

/* A new object of them, in which `variables` has the names of `env` in its place. */
json_object *worker_options_describe(const char *text);
