daemon_sources += files(
  '../network/trust.c',
  '../vault.c',
  'grants-use.c',
  'grants.c',
  'lease.c',
  'secret-policy.c',
  'secrets.c',
  'service.c',
)
