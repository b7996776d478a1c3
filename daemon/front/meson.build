daemon_sources += files(
  'transfer.c',
)
