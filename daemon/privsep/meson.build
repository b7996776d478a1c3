daemon_sources += files(
  'privileged.c',
  'watchdog.c',
)
