"""The interpreter's server, which keeps the contexts. rootfs/README.md has its protocols."""
