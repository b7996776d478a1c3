daemon_sources += files(
  'config-file.c',
  'isolate.c',
  'pool.c',
  'workerd.c',
)
