daemon_sources += files(
  'grants-use.c',
  'grants.c',
  'lease.c',
  'secret-policy.c',
  'secrets.c',
  'service.c',
)
