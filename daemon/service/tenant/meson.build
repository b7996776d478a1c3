daemon_sources += files(
  'actor.c',
  'rate.c',
  'tenants.c',
)
