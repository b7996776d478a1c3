daemon_sources += files(
  'build-queue.c',
  'bundler.c',
  'esbuild.c',
  'sources.c',
)
