daemon_sources += files(
  'authority.c',
  'grants-use.c',
  'grants.c',
  'injector.c',
  'lease.c',
  'secret-policy.c',
  'secrets.c',
  'service.c',
  'vault.c',
)
