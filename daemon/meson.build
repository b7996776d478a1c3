daemon_dependencies = [
  common,
  egress_protocol,
  http_reader,
  proto,
  tree,
  cc.find_library('m'),
  dependency('gnutls'),
  dependency('libacl'),
  dependency('libcurl'),
  dependency('libgit2'),
  dependency('libmicrohttpd'),
  dependency('libseccomp'),
  dependency('libvirt'),
  dependency('libvirt-qemu'),
  dependency('libxml-2.0'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('zlib'),
]

daemon_sources = run_command('sh', '-c', 'cd "$0"; find * -name "*.c" ! -path main.c | sort', meson.current_source_dir(), check: true).stdout().split()
subdir('front/dashboard/web')

# All but main(), so that unit tests can link it too.
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)
