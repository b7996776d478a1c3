/*
 * GnuTLS's source of random bytes, replaced by the kernel's.
 *
 * GnuTLS 3.7 creates a generator for each thread that uses it, and frees none until the process
 * ends. With a thread for each connection, and for each start under libvirt, that is an unbounded
 * leak. The library calls this function by its public name, so a program's own definition overrides
 * it.
 */
#include <gnutls/crypto.h>
#include <stdlib.h>

int gnutls_rnd(gnutls_rnd_level_t level __attribute__((unused)), void *data, size_t len)
{
    arc4random_buf(data, len);
    return 0;
}
