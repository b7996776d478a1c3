# The parts that need no guest, for their unit tests and fuzz targets.
builder_core_sources = files(
  '../guest-agent/failure.c',
  'job.c',
  'layout.c',
  'paths.c',
)
builder_core = declare_dependency(
  sources: builder_core_sources,
  dependencies: [proto, dependency('nettle')],
)

builder_sources = builder_core_sources + files(
  '../guest-agent/account.c',
  'changeset.c',
  'container.c',
  'import.c',
  'layers.c',
  'main.c',
  'place.c',
  'run.c',
  'select.c',
  'unpack.c',
)

builder_dependencies = [proto, json_c.partial_dependency(compile_args: true, includes: true)]
foreach library : ['json-c', 'archive', 'acl', 'bz2', 'lzma', 'nettle', 'z', 'zstd']
  builder_dependencies += cc.find_library(library, static: true)
endforeach
