daemon_sources += files(
  'watchers.c',
)
