daemon_sources += files(
  'branches.c',
  'exchange.c',
  'jobs.c',
  'list.c',
  'service.c',
  'snapshots.c',
)
