daemon_sources += files(
  'exchange.c',
  'jails.c',
  'privileged.c',
  'watchdog.c',
)
