/*
 * While hutch reads a build's requests, each RUN step trusts its certificate authority, as a
 * sandbox would. The files for that are in a layer beneath the step's own, which is then thrown
 * away.
 */
#pragma once

#include "helpers/guest-builder/job.h"

/* Start from {.upper = -1}. It has no certificate if the step needs none. */
typedef struct {
    char *certificate;
    int upper;
} StepTrust;

/* Makes that layer, and names it in the request as `scratch_layer`. */
int trust_begin(Job *job, StepTrust *trust);

/* Call it in the container, once the command's own variables are set. */
void trust_set_variables(void);

/* Call it in the container's root. Takes the authority out of what the command has written. */
int trust_end(Job *job, const StepTrust *trust);

/* `hutch-builder trust CERTIFICATE`: makes this guest itself trust it, where its agent cannot. */
int trust_in_guest(const char *certificate);
