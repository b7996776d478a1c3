daemon_sources += files(
  'environment.c',
  'progress.c',
  'vault.c',
)
