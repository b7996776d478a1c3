daemon_sources += files(
  'credentials.c',
  'error-page.c',
  'inbound.c',
  'previews.c',
  'proxy.c',
  'rewrite.c',
  'serve.c',
  'site.c',
)
