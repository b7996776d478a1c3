daemon_sources += files(
  '../vault.c',
  'grants-use.c',
  'grants.c',
  'injector.c',
  'lease.c',
  'secret-policy.c',
  'secrets.c',
  'service.c',
)
