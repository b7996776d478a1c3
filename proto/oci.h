/* OCI manifest parsing, shared by the daemon and hutch-builder. All input is untrusted. */
#pragma once

#include "common/message.h"

#include <stddef.h>

#define OCI_OS "linux"
#define OCI_ARCHITECTURE "amd64"
#define OCI_PLATFORM OCI_OS "/" OCI_ARCHITECTURE
#define OCI_BLOBS "blobs/sha256/"

enum {
    OCI_HEX_LENGTH = 64,
    OCI_MAX_DOCUMENT = 4 * 1024 * 1024,
    OCI_MAX_LAYERS = 256,
    OCI_MAX_NESTING = 4, /* of indexes */
};

bool oci_is_hex(const char *text);

/* Returns the hexadecimal part of a descriptor's digest, borrowed, or NULL unless it is a valid
 * SHA-256. */
const char *oci_hex_of(json_object *descriptor);

/* Parses a manifest, an index or a configuration, unless that would take too much memory. */
json_object *oci_parse(const char *text, size_t length);

/* Whether an image's configuration, or a descriptor's platform, allows it to run in a guest. */
bool oci_runs_here(json_object *platform);

/* The first of an index's descriptors that runs here, borrowed, or NULL. */
json_object *oci_choose_platform(json_object *index);
