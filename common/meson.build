common = declare_dependency(
  link_with: static_library('common',
    'assignments.c',
    'errors.c',
    'paths.c',
    'quantity.c',
    'text.c',
    include_directories: top,
    dependencies: [glib, json_c],
  ),
  include_directories: top,
  dependencies: [glib, json_c],
)

# For each program that uses GnuTLS. Nothing would draw it from a library.
gnutls_random = declare_dependency(sources: 'gnutls-random.c', dependencies: dependency('gnutls'))
