daemon_sources += files(
  'privileged.c',
)
