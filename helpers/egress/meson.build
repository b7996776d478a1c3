# What hutchd needs to talk to it.
egress_protocol = declare_dependency(
  link_with: static_library('egress-protocol', 'protocol.c', dependencies: [proto, json_c]),
  dependencies: [proto, json_c],
)

egress_dependencies = [
  common,
  egress_protocol,
  http_reader,
  dependency('gnutls'),
  dependency('libseccomp'),
  dependency('zlib'),
]

# All but main(), so that unit tests can link it too.
egress = declare_dependency(
  link_with: static_library('egress',
    'body.c',
    'confine.c',
    'connection.c',
    'hello.c',
    'host-check.c',
    'intercept.c',
    'mask.c',
    'peer.c',
    'reply.c',
    'request.c',
    'serve.c',
    'tls.c',
    dependencies: egress_dependencies,
  ),
  dependencies: egress_dependencies,
)
