daemon_sources += files(
  'metrics.c',
  'webhook.c',
)
