# The part that reads an image's JSON, for its fuzz target.
layout_sources = files('../../guest-agent/failure.c', 'job.c', 'layout.c')
builder_layout = declare_dependency(
  sources: layout_sources,
  dependencies: [proto, dependency('nettle')],
)

builder_sources = layout_sources + files(
  '../../guest-agent/account.c',
  '../../guest-agent/image.c',
  '../../guest-agent/java-store.c',
  '../../guest-agent/managed-file.c',
  '../../guest-agent/path.c',
  '../../guest-agent/trust-stores.c',
  'changeset.c',
  'container.c',
  'excludes.c',
  'import.c',
  'layers.c',
  'main.c',
  'mode.c',
  'mount-points.c',
  'mounts.c',
  'paths.c',
  'place.c',
  'run.c',
  'seal.c',
  'select.c',
  'selection.c',
  'trust.c',
  'unpack.c',
)

builder_dependencies = [proto, json_c.partial_dependency(compile_args: true, includes: true)]
foreach library : ['json-c', 'archive', 'acl', 'bz2', 'lzma', 'nettle', 'z', 'zstd']
  builder_dependencies += cc.find_library(library, static: true)
endforeach
