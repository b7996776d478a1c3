daemon_sources += files(
  'demand.c',
  'host-resources.c',
  'instance.c',
)
