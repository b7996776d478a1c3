daemon_sources += files(
  'isolate.c',
  'pool.c',
  'workerd.c',
)
