daemon_sources += files(
  'audit.c',
  'losses.c',
  'reader.c',
  'record.c',
  'recovery.c',
  'seal.c',
  'verify.c',
)
