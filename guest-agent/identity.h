/* The settings that distinguish a guest from other copies of the same snapshot. */
#pragma once

#include "guest-agent/boot.h"

/* Returns 0 or a negative errno. */
int identity_set_hostname(const Layers *layers, const char *hostname);
void identity_set_machine_id(const char *machine_id);

/* Tells programs that the guest's memory may have been copied or restored, so that they can reseed
 * their random generators. Call it after the kernel's generator has been reseeded. */
void identity_begin_generation(void);

/* Replaces the image's resolv.conf, unless a command has written one. */
void identity_set_name_server(const Layers *layers, const char *address);
