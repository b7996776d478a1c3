daemon_sources += files(
  'engine.c',
)
