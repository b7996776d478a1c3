/* What a registry asks of a client that it does not know: the header WWW-Authenticate. */
#pragma once

#include <stdbool.h>

bool challenge_is_basic(const char *challenge);

/* Where a Bearer challenge has its token for reading REPOSITORY, or NULL. The caller frees it. */
char *challenge_token_url(const char *challenge, const char *repository);
