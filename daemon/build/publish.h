/* Turning a built image into a template that sandboxes start from. */
#pragma once

#include "daemon/build/private.h"

/*
 * Boots the erofs image, runs its start command until it is ready, saves the guest, and only then
 * moves the build's tags. A failure, a cancellation or a crash leaves the earlier template in place
 * and nothing behind. With the image file and description of an existing version, only the tags
 * move. DESCRIPTION has been checked, and nobody may write to the image from now on. Returns the
 * version's id, which the caller frees.
 */
char *build_publish(const Build *build, const char *image_path, json_object *description,
                    GError **error);
