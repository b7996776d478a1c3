/*
 * GnuTLS's source of random bytes, replaced by the kernel's.
 *
 * GnuTLS 3.7 makes a generator for each thread that asks, and frees none until the process ends.
 * With a thread for each connection, and for each start under libvirt, that is a leak without a
 * bound. The library calls this function by its public name, so a program's own definition comes
 * first.
 */
#include <gnutls/crypto.h>
#include <stdlib.h>

int gnutls_rnd(gnutls_rnd_level_t level __attribute__((unused)), void *data, size_t len)
{
    arc4random_buf(data, len);
    return 0;
}
