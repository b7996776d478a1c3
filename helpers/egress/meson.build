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
  dependency('libnghttp2'),
  dependency('libseccomp'),
  dependency('zlib'),
]

# All but main(), so that unit tests can link it too.
egress = declare_dependency(
  link_with: static_library('egress',
    'admission.c',
    'body.c',
    'byte-queue.c',
    'confine.c',
    'connection.c',
    'exchange.c',
    'grpc-reader.c',
    'hello.c',
    'http-message.c',
    'http1-guest.c',
    'http1-upstream.c',
    'http1.c',
    'http2-fields.c',
    'http2-receive.c',
    'http2-send.c',
    'http2.c',
    'inflater.c',
    'intercept.c',
    'mask.c',
    'opening.c',
    'peer.c',
    'relay.c',
    'reply.c',
    'request.c',
    'serve.c',
    'tls.c',
    'upstream.c',
    dependencies: egress_dependencies,
  ),
  dependencies: egress_dependencies,
)
