daemon_sources += files(
  'access.c',
  'call.c',
  'deploy.c',
  'deployment.c',
  'isolate.c',
  'log.c',
  'options.c',
  'outbound.c',
  'scaling.c',
  'workers.c',
)
