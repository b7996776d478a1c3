# The parser, for its tests.
privileged_request = declare_dependency(sources: files('request.c'))

record_sources = files('record.c', 'request.c')
privileged_sources = jail_sources + record_sources + files(
  'cgroup.c',
  'jails.c',
  'main.c',
  'programs.c',
  'spawn.c',
  'vsock.c',
)
