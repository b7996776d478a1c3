daemon_sources += files(
  'actor.c',
  'tenants.c',
)
