/* Decides what becomes of a passage, by its terms and by its first bytes. */
#pragma once

#include "helpers/egress/conduit.h"

/* Returns when both directions have ended. */
void serve(Conduit *conduit);
