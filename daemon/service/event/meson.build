daemon_sources += files(
  'events.c',
  'summary.c',
)
