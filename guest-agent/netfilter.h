/*
 * The guest's nftables rules. As `nft` would write them:
 *
 *   table ip hutch {
 *       chain sent      (output, raw)      oif TUNNEL tcp flags syn / syn,ack notrack
 *       chain arrived   (prerouting, raw)  iif != TUNNEL fib daddr oif TUNNEL
 *                                              tcp flags syn / syn,ack notrack
 *                                          iif TUNNEL icmp about tcp notrack
 *       chain returned  (prerouting, nat)  iif TUNNEL ip protocol tcp redirect to :ip id
 *   }
 *
 * So the first packet of a connection reaches the agent unseen by connection tracking, from a
 * program or from a container's bridge. When the agent hands it back, it opens a tracked connection
 * to the local port that the agent has put into its IP id.
 */
#pragma once

#include <stdint.h>

/* TUNNEL is the device's index. Returns 0 or a negative errno. */
int netfilter_install(uint32_t tunnel);
