# Needs no GLib, and only json-c's headers, so that the static programs can link it too.
message = declare_dependency(
  link_with: static_library('message', 'message.c',
    include_directories: top,
    dependencies: json_c.partial_dependency(compile_args: true, includes: true),
  ),
  include_directories: top,
)

common_dependencies = [glib, json_c, message, dependency('uuid')]
common = declare_dependency(
  link_with: static_library('common',
    'assignments.c',
    'calendar.c',
    'errors.c',
    'fields.c',
    'files.c',
    'ids.c',
    'log.c',
    'paths.c',
    'quantity.c',
    'text.c',
    'timestamp.c',
    dependencies: common_dependencies,
  ),
  dependencies: common_dependencies,
)

# For each program that uses GnuTLS. Nothing would draw it from a library.
gnutls_random = declare_dependency(sources: 'gnutls-random.c', dependencies: dependency('gnutls'))
