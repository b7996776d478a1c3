daemon_sources += files(
  'metrics.c',
  'samples.c',
  'webhook.c',
)
