daemon_sources += files(
  'controlled.c',
  'delegation.c',
)
