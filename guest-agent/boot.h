/* Boots from the initramfs to a usable system. A failure here ends the guest, with a message on the
 * console. */
#pragma once

#include <stdbool.h>

/* The guest's root file system and its parts, as directories with nothing mounted beneath them. */
typedef struct {
    int image;  /* the template's files, read-only */
    int upper;  /* what has been written over them */
    int merged; /* the two together */
} Layers;

Layers boot(void);

/* Whether PATH is a directory that boot() makes for an image that lacks it. */
bool boot_makes_directory(const char *path);
