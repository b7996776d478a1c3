/* What an isolate passes on to a machine that it creates, and what it may. */
#pragma once

#include "daemon/service/network/policy.h"
#include "daemon/service/spec.h"

/* The members of a spec that delegation_apply() has replaced. */
typedef struct {
    char *name;
    Policy *network;
    json_object *outbound, *metadata;
} Delegation;

/* Puts SPEC under the restrictions of its controller. It then borrows from DELEGATION, which must
 * be zeroed. */
bool delegation_apply(Delegation *delegation, SandboxSpec *spec, GError **error);
void delegation_clear(Delegation *delegation);

/* Fails with ERROR_DENIED if ROW has access to anything that ISOLATE has not. */
bool delegation_check(const SandboxRow *row, const SandboxRow *isolate, GError **error);

/* The name by which the tenant knows the machine that the isolate calls NAME. So an isolate can
 * neither take nor reach a name of the tenant's. The caller frees it. */
char *delegation_name(const SandboxRow *isolate, const char *name);
