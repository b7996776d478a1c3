/* Images from registries, fetched by skopeo so that the user's credentials stay with the user. */
#pragma once

#include "cli/upload.h"

/* Whether skopeo is installed. */
bool pull_is_possible(void);

/* Fetches REFERENCE and uploads it. Returns as upload_directory() does. */
char *pull_image(const Upload *upload, const char *reference, GError **error);
