daemon_sources += files(
  'backup.c',
  'mirror.c',
  'stage.c',
)
