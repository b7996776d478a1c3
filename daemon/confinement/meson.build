daemon_sources += files(
  'bind-mounts.c',
  'lookup.c',
  'ownership.c',
  'syscalls.c',
  'user.c',
)
