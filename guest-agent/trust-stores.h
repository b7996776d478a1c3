/*
 * Makes the programs beneath this process's root trust a certificate authority, by editing the
 * files in proto/trust.h. It runs none of the image's programs, and so works with any image.
 *
 * UPPER is the upper layer of the root's overlay. Certificates are PEM.
 */
#pragma once

#include "guest-agent/failure.h"
#include "proto/trust.h"

#define JAVA_OPTIONS_VARIABLE "JAVA_TOOL_OPTIONS"

/* It changes nothing the second time. An image without a bundle gets ROOTS, or else the variables
 * would leave it trusting no other authority. If that is NULL, it fails with "not_found". With an
 * UPPER of -1, all files count as the image's: see managed-file.h. */
int trust_stores_add(int upper, const char *certificate, const char *roots, Failure *failure);

/* Takes CERTIFICATE out of the files that have been written to UPPER. */
int trust_stores_remove(int upper, const char *certificate, Failure *failure);

/* The value that JAVA_OPTIONS_VARIABLE needs in place of GIVEN, which may be NULL. Returns NULL
 * where Java finds the authority by itself, since it announces that variable at every start. */
char *trust_stores_java_options(const char *given);

/* The whole file, or NULL. The caller frees it. */
char *trust_stores_read(const char *path);
