daemon_sources += files(
  'host-resources.c',
  'instance.c',
)
