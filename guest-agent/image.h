/*
 * A template's image is one erofs file system, or several concatenated. They are the layers of an
 * overlay, bottom first. So a build adds to an image without reading or rewriting it.
 */
#pragma once

enum {
    IMAGE_MAX_LAYERS = 256
};

/* Mounts the layers of SOURCE, a device or a file, at DIRECTORY/0, DIRECTORY/1 and so on, and makes
 * those directories. Returns how many there are, or a negative errno. */
int image_mount_layers(const char *source, const char *directory);

/* Mounts the image's files at TARGET: read-only, or with OPTIONS that name an overlay's upper
 * layer. Returns 0 or a negative errno. */
int image_mount_merged(const char *directory, int count, const char *options, const char *target);
