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

daemon_sources = files('listeners.c', 'notify.c', 'parts.c', 'privileges.c', 'settings.c')
subdir('backup')
subdir('build')
subdir('build/dockerfile')
subdir('confinement')
subdir('engine')
subdir('front')
subdir('front/api')
subdir('front/dashboard')
subdir('front/dashboard/web')
subdir('front/e2b')
subdir('front/http')
subdir('front/preview')
subdir('guest')
subdir('privsep')
subdir('runtime')
subdir('runtime/isolate')
subdir('runtime/vm')
subdir('runtime/vm/qemu')
subdir('sandbox')
subdir('service')
subdir('service/audit')
subdir('service/binding')
subdir('service/bundle')
subdir('service/command')
subdir('service/dataset')
subdir('service/event')
subdir('service/meter')
subdir('service/monitor')
subdir('service/mount')
subdir('service/network')
subdir('service/script')
subdir('service/secret')
subdir('service/ssh')
subdir('service/template')
subdir('service/tenant')
subdir('service/watch')
subdir('service/workspace')
subdir('store')
subdir('worker')

# All but main(), so that unit tests can link it too.
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)
