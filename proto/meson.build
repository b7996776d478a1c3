# Compiled against json-c's headers only, so that the static agent can link it too.
proto = declare_dependency(
  link_with: static_library('proto',
    'message.c',
    include_directories: top,
    dependencies: json_c.partial_dependency(compile_args: true, includes: true),
  ),
  include_directories: top,
  dependencies: threads,
)
