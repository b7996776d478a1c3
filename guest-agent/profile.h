/*
 * Login shells read /etc/profile, which in most images overwrites PATH. Two lines added around its
 * text restore the variables that HUTCH_VARIABLES names, if the profile replaced them.
 */
#pragma once

#include "guest-agent/boot.h"

void profile_keep_variables(const Layers *layers);
