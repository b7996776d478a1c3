daemon_sources += files(
  'context.c',
  'operations.c',
  'transfer.c',
)
