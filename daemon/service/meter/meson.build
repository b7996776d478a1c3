daemon_sources += files(
  'meter.c',
  'prices.c',
  'service.c',
)
