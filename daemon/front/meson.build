daemon_sources += files(
  'context.c',
  'operations.c',
  'program.c',
  'transfer.c',
)
