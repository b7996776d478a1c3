daemon_sources += files(
  'credentials.c',
  'error-page.c',
  'inbound.c',
  'previews.c',
  'proxy.c',
  'read-ahead.c',
  'rewrite.c',
  'serve-worker.c',
  'serve.c',
  'site.c',
)
