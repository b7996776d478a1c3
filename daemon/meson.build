daemon_dependencies = [
  common,
  egress_notes,
  proto,
  tree,
  cc.find_library('http_parser'),
  cc.find_library('m'),
  dependency('gnutls'),
  dependency('libacl'),
  dependency('libbpf'),
  dependency('libcurl'),
  dependency('libgit2'),
  dependency('libmicrohttpd'),
  dependency('libvirt'),
  dependency('libvirt-qemu'),
  dependency('libxml-2.0'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('zlib'),
]

daemon_sources = files('listeners.c', 'notify.c', 'parts.c', 'settings.c')
subdir('backup')
subdir('build')
subdir('build/dockerfile')
subdir('front')
subdir('front/api')
subdir('front/dashboard')
subdir('front/dashboard/web')
subdir('front/e2b')
subdir('front/http')
subdir('front/preview')
subdir('runtime/vm/agent')
subdir('runtime/vm/qemu')
subdir('sandbox')
subdir('service/audit')
subdir('service/event')
subdir('service/meter')
subdir('service/monitor')
subdir('service/network')
subdir('service/secret')
subdir('service/template')
subdir('service/tenant')
subdir('service/workspace')
subdir('store')

# All but main(), so that unit tests can link it too.
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)
