/* A file's metadata: its extended attributes in one namespace, as an object of strings. */
#pragma once

#include "common/message.h"
#include "guest-agent/failure.h"

/* Adds the member `metadata` to ENTRY, if the file at PATH has any. */
void metadata_describe(json_object *entry, const char *path);

int metadata_check(json_object *metadata, Failure *failure);

/* METADATA has been checked. Returns 0 or a negative errno. */
int metadata_replace(int fd, json_object *metadata);
