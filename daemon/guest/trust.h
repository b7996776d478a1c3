/* Adds a certificate authority to a guest of any template. It uses no program of the guest's. */
#pragma once

#include "common/message.h"
#include "daemon/guest/guest.h"

/* CERTIFICATE is PEM. It goes onto the guest's disk, and so outlasts a fork and a cold boot. */
bool guest_trust(Caller caller, const char *certificate, GError **error);

/* A new object of the variables that point programs with their own trust stores at it. */
json_object *guest_trust_variables(void);
