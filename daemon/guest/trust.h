/* Adds a certificate authority to a guest of any template. proto/trust.h says where. */
#pragma once

#include "daemon/guest/guest.h"

/* CERTIFICATE is PEM. It goes onto the guest's disk, and so outlasts a fork and a cold boot. An
 * agent that is too old for this is sent the file BUILDER, which is hutch-builder, to run. */
bool guest_trust(Caller caller, const char *certificate, const char *builder, GError **error);
