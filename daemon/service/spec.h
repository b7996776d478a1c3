/* What a caller asks of a new sandbox. */
#pragma once

#include "daemon/service/progress.h"
#include "daemon/service/template/template.h"
#include "daemon/service/tenant/actor.h"
#include "daemon/store/sandbox-rows.h"

/* Borrows all that it points to. What is 0 or NULL takes its default. */
typedef struct {
    const char *tenant;
    Actor actor;
    const char *name;
    const char *template;
    const char *from; /* a snapshot */
    bool cold;
    Resources resources;
    int64_t timeout_ms, cpu_time_ms, idle_pause_ms;
    bool pause_on_timeout, pauses_cold, wake;
    json_object *env, *metadata; /* objects of strings */
    bool is_for_build;           /* which cannot try again, so no queue is too long for it */

    /* Only services read the rest. */
    const struct Policy *network;
    json_object *secrets;         /* an array of their names */
    json_object *header_rules;    /* see secret/grants.h */
    json_object *mounts;          /* an array of {name, path, read_only} */
    json_object *datasets;        /* an array of {name, path} */
    json_object *outbound;        /* an object of workers' names, by host */
    const char *worker;           /* the id of the worker whose isolate this is */
    bool shares_workspaces;       /* a fork then gets no branches of its own */
    const SandboxRow *controller; /* the isolate that asks, through env.SANDBOXES */
    const Progress *progress;     /* of a start command that runs in each sandbox */
} SandboxSpec;
