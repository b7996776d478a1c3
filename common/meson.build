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
    'headers.c',
    'ids.c',
    'log.c',
    'paths.c',
    'quantity.c',
    'text.c',
    'timestamp.c',
    'token-bucket.c',
    dependencies: common_dependencies,
  ),
  dependencies: common_dependencies,
)

# Debian 12 has llhttp only as the generated sources in node-llhttp. That version is lenient unless
# it is compiled in its strict mode, which later versions always use.
llhttp = dependency('libllhttp', version: '>= 9', required: false)
if not llhttp.found()
  llhttp_headers = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(
    link_with: static_library('llhttp',
      '/usr/share/llhttp/api.c',
      '/usr/share/llhttp/http.c',
      '/usr/share/llhttp/llhttp.c',
      c_args: ['-DLLHTTP_STRICT_MODE=1', '-w'],
      include_directories: llhttp_headers,
    ),
    include_directories: llhttp_headers,
  )
endif

http_reader = declare_dependency(
  link_with: static_library('http-reader', 'http-reader.c', 'http-writer.c', dependencies: [common, llhttp]),
  dependencies: common,
)

# For each program that uses GnuTLS. Nothing would draw it from a library.
gnutls_random = declare_dependency(sources: 'gnutls-random.c', dependencies: dependency('gnutls'))
