daemon_sources += files(
  'body.c',
  'connection-limiter.c',
  'exchange.c',
  'form.c',
  'listener.c',
  'request.c',
  'router.c',
  'server.c',
  'socket-deadlines.c',
  'upgrade.c',
)
