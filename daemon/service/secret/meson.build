daemon_sources += files(
  'authority.c',
  'keyring-use.c',
  'keyring.c',
  'lease.c',
  'secrets.c',
  'terms.c',
  'vault.c',
)
