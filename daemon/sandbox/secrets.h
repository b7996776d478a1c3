/* Gives a sandbox the use of secrets. All that its guest gets is placeholders and a certificate. */
#pragma once

#include "daemon/sandbox/sandboxes.h"

/* Replaces its header rules, for the connections that it makes from now on. See secret/keyring.h.
 */
bool sandbox_set_header_rules(Sandbox *sandbox, const Actor *actor, json_object *rules,
                              GError **error);

/* The rest is for the files in this directory. Both do nothing for a sandbox without secrets. */

/* Puts the spec's secrets into the row of a new sandbox, with their variables and their hosts. */
bool sandboxes_plan_secrets(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row,
                            GError **error);

/* Makes GUEST trust hutch's certificate authority, unless it does already. */
bool sandboxes_instil_trust(Sandboxes *sandboxes, const SandboxRow *row, Guest *guest,
                            GError **error);
