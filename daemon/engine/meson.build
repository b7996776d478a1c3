daemon_sources += files(
  'cpu-budget.c',
  'engine.c',
  'monitor.c',
  'ports.c',
  'process.c',
  'request.c',
)
