common = declare_dependency(
  link_with: static_library('common',
    'errors.c',
    'paths.c',
    include_directories: top,
    dependencies: [glib, json_c],
  ),
  include_directories: top,
  dependencies: [glib, json_c],
)
