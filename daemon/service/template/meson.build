daemon_sources += files(
  'built-in.c',
  'reference.c',
  'tags.c',
  'template.c',
  'templates.c',
  'versions.c',
)
