daemon_sources += files(
  'budget.c',
  'call.c',
  'conversation.c',
  'files.c',
  'guest.c',
  'outbound.c',
  'processes.c',
  'trust.c',
  'tunnel.c',
  'watch.c',
  'workspace.c',
)
