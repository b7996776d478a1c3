daemon_sources += files(
  'credentials.c',
  'gate.c',
  'inlets.c',
  'previews.c',
  'proxy.c',
  'refusal.c',
  'rewrite.c',
  'site.c',
)
