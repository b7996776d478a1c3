/* Parses a registry's authentication challenge, which is the header WWW-Authenticate. */
#pragma once

#include <stdbool.h>

bool challenge_is_basic(const char *challenge);

/* Returns the URL at which a Bearer challenge offers a token for reading REPOSITORY, or NULL. The
 * caller frees it. */
char *challenge_token_url(const char *challenge, const char *repository);
