/*
 * Changes to workers. Any thread may call. Those to one worker run one at a time, and each is
 * stored before it is reported.
 *
 * A version is put in place only after an isolate has loaded it with the caller's key, so a change
 * that fails leaves the worker as it was. Calls under way finish on the version that they began on.
 */
#pragma once

#include "daemon/service/bundle/bundle.h"
#include "daemon/worker/workers.h"

typedef struct {
    Actor actor;
    int cancel_fd; /* a socket whose hang-up gives the change up, or -1 */
} Deployer;

/* Whether the tenant may have isolates at all. Ask before its sources are bundled. */
bool workers_check_grant(Workers *workers, const char *tenant, GError **error);

/* Makes a new version, and the worker too if the tenant has none of that name. OPTIONS is from
 * worker_options_text(). Returns a reference. */
Worker *workers_deploy(Workers *workers, const char *tenant, const char *name, Bundle *bundle,
                       const char *options, const Deployer *deployer, GError **error);

/* Puts version NUMBER in place again, with its options. 0 is the one that the present one replaced.
 */
bool worker_roll_back(Worker *worker, int64_t number, const Deployer *deployer, GError **error);

/* Its isolates and its calls end at once, and its versions and its log are deleted. */
bool worker_remove(Worker *worker, const Actor *actor, GError **error);
