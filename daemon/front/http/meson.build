daemon_sources += files(
  'body.c',
  'exchange.c',
  'form.c',
  'headers.c',
  'listener.c',
  'reply.c',
  'request.c',
  'router.c',
  'seats.c',
  'server.c',
  'upgrade.c',
  'watchdog.c',
)
