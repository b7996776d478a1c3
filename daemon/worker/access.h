/*
 * Who may use a worker. Any thread may call.
 *
 * A worker acts with the key that deployed it. So another key that a workspace's grants restrict
 * may not use a worker that has that workspace, for it could reach there what it may not.
 */
#pragma once

#include "daemon/worker/workers.h"

/* Whether the KEY of the worker's tenant may call, replace or remove it. That of the operator is
 * empty. */
bool worker_check_caller(Worker *worker, const char *key, GError **error);

/* Whether KEY may see ENTRY, from the worker's log, whose `guard` this removes. What a version with
 * a workspace has logged is for the key that it acted with, and for others only while that version
 * and its workspaces are there to check their grants against. */
bool worker_may_show(Worker *worker, json_object *entry, const char *key);

/* The token that opens the worker's URL for the holder of KEY. It stays the same, and reveals no
 * other. The caller frees it. */
char *worker_token(const Worker *worker, const char *key);

/* What each of its tokens starts with. */
const char *worker_token_prefix(const Worker *worker);

/* The key to which TOKEN was given, for the caller to free, or NULL if it is none of the worker's.
 * Whether that key still exists is for tenants_admit_visitor() to say. */
char *worker_key_of_token(const Worker *worker, const char *token);

bool worker_is_public(Worker *worker);
