daemon_sources += files(
  'bind-mounts.c',
  'ownership.c',
  'syscalls.c',
  'user.c',
)
