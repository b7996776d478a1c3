# What the host's programs link besides their own code when they are built with a sanitizer.
sanitizer = get_option('b_sanitize')
sanitized = []
sanitized_and_confined = []

if sanitizer == 'thread'
  sanitizer_sources = ['containers.c', 'glib-sync.c']
elif sanitizer.contains('address')
  sanitizer_sources = ['leaks.c']
else
  # Only compiled, for the warnings and the linters.
  sanitizer_sources = ['containers.c', 'glib-sync.c', 'leaks.c']
endif

report_path = '-DREPORT_PATH="@0@"'.format(meson.project_build_root() / 'reports/report')
sanitized_library = static_library('sanitized', 'options.c', sanitizer_sources,
  c_args: report_path,
  dependencies: common,
)
confined_library = static_library('confined', 'confined.c', c_args: report_path, dependencies: common)

if sanitizer in ['thread', 'address', 'address,undefined'] and not get_option('fuzz')
  sanitized = declare_dependency(
    link_whole: sanitized_library,
    # As shared libraries, one of GCC's two runtimes writes to standard error whatever it is told.
    link_args: sanitizer.contains('undefined') ? ['-static-libasan', '-static-libubsan'] : [],
  )
  sanitized_and_confined = declare_dependency(link_whole: confined_library, dependencies: sanitized)
endif
