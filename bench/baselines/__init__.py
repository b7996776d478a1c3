"""The same guest without hutch: on bare QEMU, and under libvirt alone."""
