daemon_sources += files(
  'boot-monitor.c',
  'dataset-snapshots.c',
  'pool-targets.c',
  'pool.c',
  'shares.c',
  'template-snapshots.c',
  'vm-instance.c',
  'vm.c',
  'warm-vm.c',
)
