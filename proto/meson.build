# Compiled against json-c's headers only, so that the static agent can link it too.
proto = declare_dependency(
  link_with: static_library('proto',
    'delta.c', 'frame.c', 'link.c', 'oci.c', 'relay.c', 'replay.c', 'session.c', 'stream.c',
    'wire.c',
    include_directories: top,
    dependencies: json_c.partial_dependency(compile_args: true, includes: true),
  ),
  include_directories: top,
  dependencies: [message, threads],
)

# Users add libarchive itself, shared or static.
tree_library = static_library('tree',
  'tree.c',
  include_directories: top,
  dependencies: libarchive.partial_dependency(compile_args: true, includes: true),
)
tree = declare_dependency(link_with: tree_library, include_directories: top, dependencies: libarchive)
