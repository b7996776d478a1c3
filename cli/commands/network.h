/* The options that make up a network policy, for the table of any command that takes one. */
#pragma once

#include "cli/options.h"

OptionReader read_allowed, read_denied, read_connections, read_bandwidth;

/* clang-format off */
#define NETWORK_OPTIONS                                                                            \
    {"allow", 0, "RULE", read_allowed, "network",                                                  \
     "HOST[:PORT], 'GET HOST/PATH', pip, npm, apt, github, internet"},                             \
    {"deny", 0, "RULE", read_denied, "network", "an exception to --allow; both repeatable"},       \
    {"connections", 0, "N", read_connections, "network", "most open at once (default 240)"},       \
    {"bandwidth", 0, "SIZE", read_bandwidth, "network", "most traffic in a second, each way"}
/* clang-format on */
